//! `include_dir!` doesn't tell Cargo what it read, so without this a new file would not be built in.

fn main() {
    for folder in ["app", "console", "src"] {
        println!("cargo:rerun-if-changed=web/{folder}");
    }
}
