//! Puts a script's question to the person, and passes on their answer.

use serde_json::json;
use sluicegate::{Decision, Effect, EventBody, Host, Open, Respond, RunScript, Tool, ToolSpec};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    sluicegate::worker_entry();

    tokio::runtime::Runtime::new()?.block_on(async {
        let refund = Tool::new(ToolSpec::new("refund", Effect::Pay), |_| async { Ok(json!("refunded")) });
        let host = Host::builder().start()?;
        let conversation = host.open("chat-1", Open::default().profile("standard"), [refund]).await?;

        let (person, mut events) = (conversation.clone(), conversation.subscribe(0));
        tokio::spawn(async move {
            while let Some(event) = events.next().await {
                if let EventBody::PermissionRequested(question) = event.body {
                    // A real backend shows the question, and waits.
                    println!("{}", question.summary);
                    person.respond(Respond::new(question.permission_id, Decision::Allow)).await.ok();
                }
            }
        });

        let result = conversation.run_script(RunScript::new("Refund it", "return tools.refund({ id: 7 })")).await?;
        assert_eq!(result.value, Some(json!("refunded")));
        Ok(())
    })
}
