-- From format 1 to format 2. `format1.rs` rewrites the rows, and `schema.sql` says what each table is for.

ALTER TABLE conversations ADD COLUMN tainted INTEGER NOT NULL DEFAULT 0;
ALTER TABLE conversations ADD COLUMN secret INTEGER NOT NULL DEFAULT 0;
CREATE TABLE tombstones (hash BLOB PRIMARY KEY, tainted INTEGER NOT NULL, secret INTEGER NOT NULL) STRICT, WITHOUT ROWID;
ALTER TABLE events ADD COLUMN at INTEGER NOT NULL DEFAULT 0;
ALTER TABLE events ADD COLUMN job TEXT;
ALTER TABLE events ADD COLUMN subject TEXT;
CREATE INDEX events_by_subject ON events (subject) WHERE subject IS NOT NULL;
ALTER TABLE jobs ADD COLUMN durable INTEGER NOT NULL DEFAULT 0;
CREATE TABLE replays (
    job TEXT NOT NULL, position INTEGER NOT NULL, checksum BLOB NOT NULL, body TEXT NOT NULL, PRIMARY KEY (job, position)
) STRICT;
CREATE TABLE plan_rows (
    conversation TEXT NOT NULL, question TEXT NOT NULL, number INTEGER NOT NULL, body TEXT NOT NULL, PRIMARY KEY (conversation, question, number)
) STRICT;
CREATE TABLE undoable_calls (
    call TEXT PRIMARY KEY, job TEXT NOT NULL, state TEXT NOT NULL, body TEXT NOT NULL
) STRICT;
CREATE INDEX undoable_calls_by_job ON undoable_calls (job);
ALTER TABLE conversations ADD COLUMN user TEXT;
CREATE INDEX conversations_by_user ON conversations (user, id) WHERE user IS NOT NULL;
ALTER TABLE jobs ADD COLUMN tainted INTEGER NOT NULL DEFAULT 1;
ALTER TABLE jobs ADD COLUMN woke INTEGER;
CREATE TABLE stored_values (
    id INTEGER PRIMARY KEY, conversation TEXT NOT NULL, key TEXT NOT NULL, body TEXT NOT NULL, UNIQUE (conversation, key)
) STRICT;
CREATE TABLE verdicts (
    id INTEGER PRIMARY KEY, job TEXT NOT NULL UNIQUE, user TEXT NOT NULL, body TEXT NOT NULL
) STRICT;
CREATE INDEX verdicts_by_user ON verdicts (user, id);
CREATE TABLE tokens (
    hash BLOB PRIMARY KEY, conversation TEXT NOT NULL, expires_at INTEGER NOT NULL, holder TEXT
) STRICT, WITHOUT ROWID;
CREATE INDEX tokens_by_expiry ON tokens (expires_at);
CREATE INDEX tokens_by_conversation ON tokens (conversation);
CREATE TABLE activity (
    id INTEGER PRIMARY KEY, conversation TEXT NOT NULL, user TEXT, call TEXT NOT NULL, tool TEXT NOT NULL, at INTEGER NOT NULL, outcome TEXT NOT NULL, body TEXT NOT NULL
) STRICT;
CREATE INDEX activity_by_conversation ON activity (conversation, at, id, tool);
CREATE INDEX activity_by_user ON activity (user, at, id, tool) WHERE user IS NOT NULL;
CREATE INDEX activity_by_time ON activity (at, id, tool);
CREATE INDEX activity_running ON activity (call) WHERE outcome = 'running';
CREATE TABLE open_questions (
    conversation TEXT NOT NULL, question TEXT NOT NULL, expires_at INTEGER, PRIMARY KEY (conversation, question)
) STRICT, WITHOUT ROWID;
CREATE TABLE checkpoints (
    conversation TEXT PRIMARY KEY, fact INTEGER NOT NULL, checksum BLOB NOT NULL, body BLOB NOT NULL
) STRICT;
