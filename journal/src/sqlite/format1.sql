-- Stored format 1. Times are milliseconds since the epoch. A new journal starts here, and is migrated like an old one.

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

-- The workspace's tables. Paths are blobs because a file's name need not be UTF-8.

CREATE TABLE change_sets (
    id INTEGER PRIMARY KEY,
    conversation TEXT NOT NULL,
    run TEXT,
    call TEXT NOT NULL,
    root BLOB NOT NULL,
    at INTEGER NOT NULL,
    whole INTEGER NOT NULL, -- every before-image was kept
    scan INTEGER            -- set while a command runs: 1 if what it writes gets marked, else 0
);

CREATE TABLE scanned_files ( -- the workspace as it was before a command that is still running
    change_set INTEGER NOT NULL,
    path BLOB NOT NULL,
    mode INTEGER NOT NULL, -- 0 for a place that the scan leaves out
    hash BLOB,
    stamp INTEGER
);
CREATE INDEX change_sets_by_call ON change_sets (conversation, call);

CREATE TABLE change_steps (
    id INTEGER PRIMARY KEY,
    change_set INTEGER NOT NULL,
    position INTEGER NOT NULL,
    status INTEGER NOT NULL, -- 0 pending, 1 applied, 2 undone
    path BLOB NOT NULL,
    moved_from BLOB,
    before_mode INTEGER NOT NULL, -- as st_mode; 0 when nothing is there
    before_hash BLOB,
    after_mode INTEGER NOT NULL,
    after_hash BLOB
);
CREATE INDEX change_steps_by_set ON change_steps (change_set, position);

CREATE TABLE images (hash BLOB PRIMARY KEY, content BLOB NOT NULL);

CREATE TABLE file_marks (place BLOB NOT NULL, hash BLOB NOT NULL, PRIMARY KEY (place, hash)) WITHOUT ROWID;
