//! Finds the machine's own CPython, and the files that it needs.

use std::path::Path;
use std::process::Stdio;

use crate::job::Interpreter;

/// Asks `command` about itself. No script is involved, so this needs no jail.
pub async fn find_interpreter(command: &Path) -> Result<Interpreter, String> {
    if !cfg!(target_os = "linux") {
        return Err("it never runs without the jail, which only Linux has".into());
    }
    let mut survey = tokio::process::Command::new(command);
    let survey =
        survey.args(["-I", "-S", "-c", include_str!("../../python/survey.py")]).stdin(Stdio::null()).kill_on_drop(true);
    let unusable = |why: &dyn std::fmt::Display| {
        format!(
            "{} is not a usable CPython 3.9 or later ({why}); install one, or set runtime.python",
            command.display()
        )
    };
    let output = survey.output().await.map_err(|why| unusable(&why))?;
    serde_json::from_slice(&output.stdout).map_err(|_| unusable(&output.status))
}
