//! Evaluates `js/` once, at build time, into the snapshot that every isolate starts from, and works out
//! `RUNTIME_VERSION`.

use std::path::PathBuf;
use std::{fs, io};

use deno_core::snapshot::{CreateSnapshotOptions, create_snapshot};
use sha2::{Digest, Sha256};

deno_core::extension!(
    sluicegate,
    esm_entry_point = "ext:sluicegate/main.js",
    esm = [
        dir "js",
        "advice.js", "bridge.js", "chance.js", "clock.js", "clone.js", "console.js", "crypto.js", "encoding.js",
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
    let (js, python) = (digest("js", "js")?, digest("python", "py")?);
    let worker = digest("src/worker", "rs")? + &digest("src/worker/source", "rs")?;
    println!(
        "cargo:rustc-env=RUNTIME_VERSION=v8/{} js/{js} python/{python} worker/{worker}",
        deno_core::v8::V8::get_version()
    );
    Ok(())
}

/// A short hash of the source files in `folder`. Cargo runs this script again when one of them changes.
fn digest(folder: &str, extension: &str) -> io::Result<String> {
    let mut paths = fs::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
    paths.retain(|path| path.extension().is_some_and(|it| it == extension));
    paths.sort();
    let mut hash = Sha256::new();
    for path in paths {
        // Not the whole folder, where linters keep their caches.
        println!("cargo:rerun-if-changed={}", path.display());
        hash.update(Sha256::digest(fs::read(path)?));
    }
    Ok(format!("{:.16x}", hash.finalize()))
}
