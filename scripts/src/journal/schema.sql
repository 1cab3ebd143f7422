-- Stored format 1, with the workspace's tables. Times are milliseconds since the epoch.

CREATE TABLE conversations (
    id TEXT PRIMARY KEY,
    setup TEXT NOT NULL, -- what conversation.open was given, without the tools
    owner TEXT,          -- the one process that may write it
    touched INTEGER NOT NULL
) STRICT;
CREATE INDEX conversations_by_age ON conversations (touched);

-- What people see: shortened and redacted.
CREATE TABLE events (
    conversation TEXT NOT NULL,
    seq INTEGER NOT NULL,
    body TEXT NOT NULL,
    PRIMARY KEY (conversation, seq)
) STRICT;

-- What the gate remembers: whole, and in the order that it learned them.
CREATE TABLE facts (
    id INTEGER PRIMARY KEY,
    conversation TEXT NOT NULL,
    body TEXT NOT NULL
) STRICT;
CREATE INDEX facts_by_conversation ON facts (conversation, id);

-- Runs and direct calls.
CREATE TABLE jobs (
    id TEXT PRIMARY KEY,
    conversation TEXT NOT NULL,
    kind TEXT NOT NULL,  -- 'run' or 'call'
    tool_use_id TEXT,
    first_seq INTEGER NOT NULL,
    last_seq INTEGER,    -- NULL until it is over
    failure TEXT,
    result TEXT          -- kept only where a tool_use_id can ask for it again
) STRICT;
CREATE INDEX jobs_by_use ON jobs (conversation, kind, tool_use_id);
CREATE INDEX jobs_unfinished ON jobs (conversation) WHERE last_seq IS NULL;
