-- From format 1 to format 2. `format2.rs` then rewrites the rows.

ALTER TABLE conversations ADD COLUMN tainted INTEGER NOT NULL DEFAULT 0;

-- The hashes of ids that were tainted when they expired.
CREATE TABLE tombstones (hash BLOB PRIMARY KEY) STRICT, WITHOUT ROWID;

-- `body` is now the typed record that the event is drawn from.
ALTER TABLE events ADD COLUMN at INTEGER NOT NULL DEFAULT 0;
ALTER TABLE events ADD COLUMN job TEXT;
ALTER TABLE events ADD COLUMN subject TEXT; -- its call's id, or its question's
CREATE INDEX events_by_subject ON events (subject) WHERE subject IS NOT NULL;

ALTER TABLE jobs ADD COLUMN durable INTEGER NOT NULL DEFAULT 0;

CREATE TABLE replays (
    job TEXT NOT NULL,
    position INTEGER NOT NULL, -- 0 for the header
    checksum BLOB NOT NULL,    -- SHA-256 of the body
    body TEXT NOT NULL,
    PRIMARY KEY (job, position)
) STRICT;

CREATE TABLE plan_rows (
    conversation TEXT NOT NULL,
    question TEXT NOT NULL,
    number INTEGER NOT NULL,
    body TEXT NOT NULL,
    PRIMARY KEY (conversation, question, number)
) STRICT;

-- The calls that their backend can take back, whole.
CREATE TABLE undoable_calls (
    call TEXT PRIMARY KEY,
    job TEXT NOT NULL,
    state TEXT NOT NULL,
    body TEXT NOT NULL
) STRICT;
CREATE INDEX undoable_calls_by_job ON undoable_calls (job);

ALTER TABLE conversations ADD COLUMN user TEXT;
CREATE INDEX conversations_by_user ON conversations (user, id) WHERE user IS NOT NULL;

ALTER TABLE jobs ADD COLUMN tainted INTEGER NOT NULL DEFAULT 1; -- its conversation was when it began
ALTER TABLE jobs ADD COLUMN woke INTEGER;                       -- set for a wake check that is over

-- What scripts have stored, and output that was cut.
CREATE TABLE stored_values (
    id INTEGER PRIMARY KEY,
    conversation TEXT NOT NULL,
    key TEXT NOT NULL,
    body TEXT NOT NULL,
    UNIQUE (conversation, key)
) STRICT;

CREATE TABLE verdicts (
    id INTEGER PRIMARY KEY,
    job TEXT NOT NULL UNIQUE,
    user TEXT NOT NULL,
    body TEXT NOT NULL
) STRICT;
CREATE INDEX verdicts_by_user ON verdicts (user, id);

-- The network server's person tokens.
CREATE TABLE tokens (hash BLOB PRIMARY KEY, conversation TEXT NOT NULL, expires_at INTEGER NOT NULL) STRICT, WITHOUT ROWID;
CREATE INDEX tokens_by_expiry ON tokens (expires_at);
CREATE INDEX tokens_by_conversation ON tokens (conversation);
