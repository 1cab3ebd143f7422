//! Registers a tool and runs a script that calls it.

use serde_json::json;
use sluicegate::{Effect, Host, Open, RunScript, Tool, ToolSpec};

const SCRIPT: &str = r#"
const cities = ["Oslo", "Lima", "Perth"];
const reports = await Promise.all(cities.map((city) => tools.weather({ city })));
return reports.filter((report) => report.celsius > 15).map((report) => report.city);
"#;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    // Scripts run in copies of this program, which go no further than this line.
    sluicegate::worker_entry();

    tokio::runtime::Runtime::new()?.block_on(async {
        let spec = ToolSpec::new("weather", Effect::Read)
            .description("The temperature in a city.")
            .input_schema(json!({ "type": "object", "required": ["city"] }));
        let weather = Tool::new(spec, |call| async move {
            let city = call.input["city"].as_str().ok_or("city must be a string")?;
            Ok(json!({ "city": city, "celsius": if city == "Oslo" { 4 } else { 23 } }))
        });

        let host = Host::builder().start()?;
        let conversation = host.open("chat-1", Open::default().profile("standard").attended(false), [weather]).await?;
        let result = conversation.run_script(RunScript::new("Find the warm cities", SCRIPT)).await?;
        println!("{}", result.text);
        assert_eq!(result.value, Some(json!(["Lima", "Perth"])));
        Ok(())
    })
}
