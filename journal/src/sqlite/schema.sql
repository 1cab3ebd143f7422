-- Stored format 3, for a new journal. Times are milliseconds since the epoch, and each `body` is JSON.

CREATE TABLE conversations (
    id TEXT PRIMARY KEY,
    setup TEXT NOT NULL,               -- what conversation.open was given, without the tools
    owner TEXT,                        -- the one process that may write it
    touched INTEGER NOT NULL,
    tainted INTEGER NOT NULL DEFAULT 0,
    secret INTEGER NOT NULL DEFAULT 0, -- it has read secrets
    user_id TEXT,
    turn INTEGER NOT NULL DEFAULT 0,
    tenant TEXT
) STRICT;
CREATE INDEX conversations_by_age ON conversations (touched);
CREATE INDEX conversations_by_user ON conversations (user_id, id) WHERE user_id IS NOT NULL;
CREATE INDEX conversations_by_tenant ON conversations (tenant, id) WHERE tenant IS NOT NULL;

-- The hashes of ids that were tainted, or had read secrets, when they expired or were deleted.
CREATE TABLE tombstones (hash BLOB PRIMARY KEY, tainted INTEGER NOT NULL, secret INTEGER NOT NULL) STRICT, WITHOUT ROWID;

-- One row: how many conversations have been deleted since the file was last written anew.
CREATE TABLE unscrubbed (deletions INTEGER NOT NULL) STRICT;
INSERT INTO unscrubbed VALUES (0);
CREATE TRIGGER deleted AFTER DELETE ON conversations BEGIN UPDATE unscrubbed SET deletions = deletions + 1; END;

-- The records that people's events are drawn from: shortened and redacted.
CREATE TABLE events (
    conversation TEXT NOT NULL,
    seq INTEGER NOT NULL,
    body TEXT NOT NULL,
    at INTEGER NOT NULL DEFAULT 0,
    job TEXT,
    subject TEXT, -- its call's id, or its question's
    PRIMARY KEY (conversation, seq)
) STRICT;
CREATE INDEX events_by_subject ON events (subject) WHERE subject IS NOT NULL;

-- What the gate remembers: whole, and in the order that it learned them.
CREATE TABLE facts (id INTEGER PRIMARY KEY, conversation TEXT NOT NULL, body TEXT NOT NULL) STRICT;
CREATE INDEX facts_by_conversation ON facts (conversation, id);

-- The gate's history as of one fact.
CREATE TABLE checkpoints (conversation TEXT PRIMARY KEY, fact INTEGER NOT NULL, checksum BLOB NOT NULL, body BLOB NOT NULL) STRICT;

-- Runs and direct calls.
CREATE TABLE jobs (
    number INTEGER PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    conversation TEXT NOT NULL,
    kind TEXT NOT NULL,       -- 'run' or 'call'
    tool_use_id BLOB,
    first_seq INTEGER NOT NULL,
    last_seq INTEGER,         -- NULL until it is done
    failure TEXT,
    result TEXT,              -- kept only where a caller can ask for it again
    durable INTEGER NOT NULL,
    tainted INTEGER NOT NULL, -- its conversation was when it began
    woke INTEGER,             -- set for a wake check that is over
    fingerprint INTEGER,      -- of its request
    turn INTEGER NOT NULL,
    waiting TEXT,             -- 'person', 'backend' or 'host', while it has no task
    wake_at INTEGER,
    detached TEXT             -- 'untold' until the model has heard how it ended, and then 'told'
) STRICT;
CREATE INDEX jobs_untold ON jobs (conversation) WHERE detached = 'untold';
CREATE INDEX jobs_by_use ON jobs (conversation, tool_use_id);
CREATE INDEX jobs_unfinished ON jobs (conversation) WHERE last_seq IS NULL;
CREATE INDEX jobs_by_wake ON jobs (wake_at) WHERE wake_at IS NOT NULL;

-- What it takes to rebuild an unfinished job. Position 0 is the header. A large part has an empty `body`, and
-- is in `compressed`, as an LZ4 frame. The checksum is the SHA-256 of what is stored.
CREATE TABLE replays (
    job TEXT NOT NULL, position INTEGER NOT NULL, checksum BLOB NOT NULL, body TEXT NOT NULL, compressed BLOB,
    PRIMARY KEY (job, position)
) STRICT;

-- Its large results, in chunks.
CREATE TABLE replay_files (
    job TEXT NOT NULL, number INTEGER NOT NULL, position INTEGER NOT NULL, content BLOB NOT NULL,
    PRIMARY KEY (job, number, position)
) STRICT;

-- The exact inputs of an unfinished run's rows, for those that are deferred.
CREATE TABLE row_inputs (job TEXT NOT NULL, number INTEGER NOT NULL, body TEXT NOT NULL, PRIMARY KEY (job, number)) STRICT;

CREATE TABLE open_questions (
    conversation TEXT NOT NULL,
    question TEXT NOT NULL,
    expires_at INTEGER,
    at INTEGER NOT NULL DEFAULT 0,
    roles TEXT NOT NULL DEFAULT '', -- each as a JSON string, on a line of its own
    PRIMARY KEY (conversation, question)
) STRICT, WITHOUT ROWID;
CREATE INDEX open_questions_by_time ON open_questions (at, question);

-- The webhooks that have yet to be delivered, each for the hash of its URL.
CREATE TABLE outbox (
    webhook TEXT NOT NULL, id TEXT NOT NULL, conversation TEXT NOT NULL, body TEXT NOT NULL,
    attempts INTEGER NOT NULL, due_at INTEGER NOT NULL, PRIMARY KEY (webhook, id)
) STRICT;
CREATE INDEX outbox_by_time ON outbox (webhook, due_at);
CREATE INDEX outbox_by_conversation ON outbox (conversation);

CREATE TABLE plan_rows (
    conversation TEXT NOT NULL, question TEXT NOT NULL, number INTEGER NOT NULL, body TEXT NOT NULL,
    PRIMARY KEY (conversation, question, number)
) STRICT;

-- The calls that their backend can take back, whole.
CREATE TABLE undoable_calls (call TEXT PRIMARY KEY, job TEXT NOT NULL, state TEXT NOT NULL, body TEXT NOT NULL) STRICT;
CREATE INDEX undoable_calls_by_job ON undoable_calls (job);

-- What scripts have stored, and output that was cut.
CREATE TABLE stored_values (
    id INTEGER PRIMARY KEY, conversation TEXT NOT NULL, key BLOB NOT NULL, body TEXT NOT NULL, UNIQUE (conversation, key)
) STRICT;

CREATE TABLE verdicts (id INTEGER PRIMARY KEY, job TEXT NOT NULL UNIQUE, user_id TEXT NOT NULL, body TEXT NOT NULL) STRICT;
CREATE INDEX verdicts_by_user ON verdicts (user_id, id);

-- The network server's person tokens.
CREATE TABLE tokens (
    hash BLOB PRIMARY KEY, conversation TEXT NOT NULL, expires_at INTEGER NOT NULL, holder TEXT, roles TEXT, question TEXT
) STRICT, WITHOUT ROWID;
CREATE INDEX tokens_by_expiry ON tokens (expires_at);
CREATE INDEX tokens_by_conversation ON tokens (conversation);

-- Each attempt at a change. With the tool in each index, a search for a rare one reads only that.
CREATE TABLE activity (
    id INTEGER PRIMARY KEY, conversation TEXT NOT NULL, user_id TEXT, call TEXT NOT NULL, tool TEXT NOT NULL,
    at INTEGER NOT NULL, outcome TEXT NOT NULL, body TEXT NOT NULL
) STRICT;
CREATE INDEX activity_by_conversation ON activity (conversation, at, id, tool);
CREATE INDEX activity_by_user ON activity (user_id, at, id, tool) WHERE user_id IS NOT NULL;
CREATE INDEX activity_by_time ON activity (at, id, tool);
CREATE INDEX activity_by_call ON activity (call);

-- Which of a backend's records each change in `activity` names, by their hashes.
CREATE TABLE changed_records (record TEXT NOT NULL, activity INTEGER NOT NULL, conversation TEXT NOT NULL, PRIMARY KEY (record, activity)) STRICT, WITHOUT ROWID;
CREATE INDEX changed_records_by_conversation ON changed_records (conversation);
CREATE INDEX facts_of_grants ON facts (conversation) WHERE substr(body, 1, 10) = '{"granted"';

-- What each call took from a quota's total, and until when that counts.
CREATE TABLE quota_uses (total TEXT NOT NULL, call TEXT NOT NULL, units INTEGER NOT NULL, until INTEGER NOT NULL, PRIMARY KEY (total, call)) STRICT, WITHOUT ROWID;
CREATE INDEX quota_uses_by_expiry ON quota_uses (until);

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
CREATE INDEX change_sets_by_call ON change_sets (conversation, call);

CREATE TABLE change_steps (
    id INTEGER PRIMARY KEY,
    change_set INTEGER NOT NULL,
    position INTEGER NOT NULL,
    status INTEGER NOT NULL,      -- 0 pending, 1 applied, 2 undone
    path BLOB NOT NULL,
    moved_from BLOB,
    before_mode INTEGER NOT NULL, -- as st_mode; 0 when nothing is there
    before_hash BLOB,
    after_mode INTEGER NOT NULL,
    after_hash BLOB
);
CREATE INDEX change_steps_by_set ON change_steps (change_set, position);

-- The workspace as it was before a command that is still running. The mode is 0 for a place that the scan leaves out.
CREATE TABLE scanned_files (change_set INTEGER NOT NULL, path BLOB NOT NULL, mode INTEGER NOT NULL, hash BLOB, stamp INTEGER);

-- An image is deleted with the last conversation that kept it or counted on it.
CREATE TABLE images (hash BLOB PRIMARY KEY, content BLOB NOT NULL);
CREATE TABLE image_uses (conversation TEXT NOT NULL, hash BLOB NOT NULL, PRIMARY KEY (conversation, hash)) STRICT, WITHOUT ROWID;
CREATE INDEX image_uses_by_hash ON image_uses (hash);

CREATE TABLE file_marks (place BLOB NOT NULL, hash BLOB NOT NULL, PRIMARY KEY (place, hash)) WITHOUT ROWID;
