//! Evaluates `js/` once, at build time, into the snapshot that every isolate starts from.

use std::fs;
use std::path::PathBuf;

use deno_core::snapshot::{CreateSnapshotOptions, create_snapshot};

deno_core::extension!(
    sluicegate,
    esm_entry_point = "ext:sluicegate/main.js",
    esm = [
        dir "js",
        "advice.js", "bridge.js", "random.js", "clock.js", "clone.js", "console.js", "crypto.js", "encoding.js",
        "errors.js", "inputs.js", "integers.js", "main.js", "parse.js", "print.js", "refs.js", "standins.js",
        "timers.js", "tools.js", "url.js",
    ],
);

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let options = CreateSnapshotOptions {
        cargo_manifest_dir: env!("CARGO_MANIFEST_DIR"),
        startup_snapshot: None,
        skip_op_registration: false,
        extensions: vec![sluicegate::init()],
        extension_transpiler: None,
        with_runtime_cb: None,
    };
    let snapshot = create_snapshot(options, None)?;
    fs::write(PathBuf::from(std::env::var("OUT_DIR")?).join("snapshot.bin"), snapshot.output)?;
    // Not the whole folder, where linters keep their caches.
    for file in fs::read_dir("js")? {
        let path = file?.path();
        if path.extension().is_some_and(|it| it == "js") {
            println!("cargo:rerun-if-changed={}", path.display());
        }
    }
    Ok(())
}
