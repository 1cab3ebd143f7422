//! Evaluates `js/` once, at build time, into the snapshot that every isolate starts from.

use std::path::PathBuf;

use deno_core::snapshot::{CreateSnapshotOptions, create_snapshot};

deno_core::extension!(
    sluicegate,
    esm_entry_point = "ext:sluicegate/main.js",
    esm = [
        dir "js",
        "advice.js", "bridge.js", "clone.js", "console.js", "encoding.js", "errors.js", "integers.js", "main.js", "print.js",
        "refs.js", "timers.js", "tools.js", "url.js",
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
    std::fs::write(PathBuf::from(std::env::var("OUT_DIR")?).join("snapshot.bin"), snapshot.output)?;
    println!("cargo:rerun-if-changed=js");
    Ok(())
}
