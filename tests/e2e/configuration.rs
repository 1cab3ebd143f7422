//! The TOML configuration, and what its mistakes are told.

use crate::scratch::{Scratch, assert_says};

#[test]
fn a_mistake_is_refused_with_its_line_and_the_nearest_name() {
    for (config, words) in [
        ("# Mine\n[limit]", "line 2: limit: `limit` is not known. Did you mean `limits`?"),
        (
            "[limits]\n\nmax_secnds = 5",
            "line 3: limits.max_secnds: `max_secnds` is not known. Did you mean `max_seconds`?",
        ),
        (
            "[gate.tools]\nRead = 'ask'\nWrite = 'alow'",
            "line 3: gate.tools.Write: `alow` is not known. Did you mean `allow`?",
        ),
        (
            "\u{feff}[limits]\r\ncalls = 'many'\r\n",
            "line 2: limits.calls: invalid type: string \"many\", expected a whole number",
        ),
        ("[limits]\ncalls = 5\nmemory_mb = 1", "line 3: limits.memory_mb: 1 is less than the minimum of 16"),
        ("[limits]\nseconds = 9\nmax_seconds = 8", "line 2: limits.seconds: 9 is more than max_seconds, which is 8"),
        (
            "[server]\nallowed_origins = [\n'https://a.test',\n'*',\n]",
            "line 4: server.allowed_origins: `*` is not an origin",
        ),
        ("[gate]\n\ntrusted_destinations = ['']", "line 3: gate.trusted_destinations"),
        ("[gate]\n\nuntrusted_folders = ['../up']", "line 3: gate.untrusted_folders"),
        ("\n\n[mcp.srvers.a]\nurl = 'x'", "line 3: mcp.srvers: `srvers` is not known. Did you mean `servers`?"),
        ("\nlimit.calls = 5", "line 2: limit: `limit` is not known"),
        ("[gate.tools]\n\n'a/b~c' = 1", "line 3: gate.tools.a/b~c: invalid type: integer `1`, expected one of"),
        (
            "[gate]\nprotected = [\n'a',\n5,\n]",
            "line 4: gate.protected[1]: invalid type: integer `5`, expected a string",
        ),
        ("[limits]\ncalls = ", "line 2: not TOML"),
    ] {
        let refused = Scratch::new(config).cli(&["run", "-"], "return 1");
        assert_eq!(refused.code, Some(2), "{config}");
        assert_says(refused.stderr, &format!("config.toml, {words}"));
    }
}

#[test]
fn a_mistake_among_the_secrets_does_not_quote_them() {
    let refused = Scratch::new("[redact]\nvalues = 'hunter2-hunter2'").cli(&["tools"], "");
    assert_says(&refused.stderr, "line 2: redact.values");
    assert!(!refused.stderr.contains("hunter2"));
}

#[test]
fn a_file_from_windows_takes_effect_and_a_cap_lowers_the_default() {
    let scratch = Scratch::new("\u{feff}[limits]\r\nmax_calls = 2\r\n");
    assert_says(scratch.cli(&["run", "-"], "for (;;) await tools.LS({})").stdout, "limit of 2 tool calls");
}

#[test]
fn a_rule_that_just_misses_a_built_in_tool_gets_a_warning() {
    let listed = Scratch::new("[gate.tools]\nbash = 'deny'\nWrite = 'ask'").cli(&["tools"], "");
    assert_says(&listed.stderr, "gate.tools.bash does not apply to the built-in tool, whose name is Bash");
    assert_eq!(listed.stderr.lines().count(), 1);
}
