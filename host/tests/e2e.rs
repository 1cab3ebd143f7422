//! Cargo builds a binary only for its own package's integration tests. This one shares its name with the workspace's
//! end-to-end tests, so that `cargo test --workspace --test e2e` never runs those against a stale binary.

#[test]
fn the_binary_says_its_version() {
    let output = std::process::Command::new(env!("CARGO_BIN_EXE_sluicegate")).arg("--version").output().unwrap();
    assert_eq!(String::from_utf8_lossy(&output.stdout), format!("sluicegate {}\n", env!("CARGO_PKG_VERSION")));
}
