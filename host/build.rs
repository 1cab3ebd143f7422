//! `include_dir!` doesn't tell Cargo what it read, so without this a new attack file would not be built in.

fn main() {
    println!("cargo:rerun-if-changed=attacks");
}
