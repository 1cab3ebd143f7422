-- From format 2 to format 3. Facts and replay records have new kinds, and a checkpoint has another shape.
DELETE FROM checkpoints;

ALTER TABLE conversations RENAME COLUMN user TO user_id;
ALTER TABLE verdicts RENAME COLUMN user TO user_id;
ALTER TABLE activity RENAME COLUMN user TO user_id;
ALTER TABLE conversations ADD COLUMN turn INTEGER NOT NULL DEFAULT 0;

ALTER TABLE jobs RENAME TO old_jobs;
CREATE TABLE jobs (
    number INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, conversation TEXT NOT NULL, kind TEXT NOT NULL, tool_use_id BLOB,
    first_seq INTEGER NOT NULL, last_seq INTEGER, failure TEXT, result TEXT, durable INTEGER NOT NULL,
    tainted INTEGER NOT NULL, woke INTEGER, fingerprint INTEGER, turn INTEGER NOT NULL, waiting TEXT, wake_at INTEGER,
    detached TEXT
) STRICT;
INSERT INTO jobs SELECT rowid, id, conversation, kind, CAST(tool_use_id AS BLOB), first_seq, last_seq, failure, result,
    durable, tainted, woke, NULL, 0, NULL, NULL, NULL FROM old_jobs;
DROP TABLE old_jobs;
CREATE INDEX jobs_by_use ON jobs (conversation, tool_use_id);
CREATE INDEX jobs_unfinished ON jobs (conversation) WHERE last_seq IS NULL;
CREATE INDEX jobs_by_wake ON jobs (wake_at) WHERE wake_at IS NOT NULL;

ALTER TABLE stored_values RENAME TO old_values;
CREATE TABLE stored_values (
    id INTEGER PRIMARY KEY, conversation TEXT NOT NULL, key BLOB NOT NULL, body TEXT NOT NULL, UNIQUE (conversation, key)
) STRICT;
INSERT INTO stored_values SELECT id, conversation, CAST(key AS BLOB), body FROM old_values;
DROP TABLE old_values;

CREATE TABLE replay_files (
    job TEXT NOT NULL, number INTEGER NOT NULL, position INTEGER NOT NULL, content BLOB NOT NULL,
    PRIMARY KEY (job, number, position)
) STRICT;

CREATE TABLE image_uses (conversation TEXT NOT NULL, hash BLOB NOT NULL, PRIMARY KEY (conversation, hash)) STRICT, WITHOUT ROWID;
CREATE INDEX image_uses_by_hash ON image_uses (hash);
INSERT INTO image_uses SELECT DISTINCT conversation, hash FROM change_sets
JOIN (SELECT change_set, before_hash AS hash FROM change_steps UNION SELECT change_set, after_hash FROM change_steps
    UNION SELECT change_set, hash FROM scanned_files) ON change_set = id
JOIN images USING (hash);
DELETE FROM images WHERE hash NOT IN (SELECT hash FROM image_uses);

CREATE TABLE unscrubbed (deletions INTEGER NOT NULL) STRICT;
INSERT INTO unscrubbed VALUES (1);
CREATE TRIGGER deleted AFTER DELETE ON conversations BEGIN UPDATE unscrubbed SET deletions = deletions + 1; END;

ALTER TABLE conversations ADD COLUMN tenant TEXT;
ALTER TABLE tokens ADD COLUMN roles TEXT;
ALTER TABLE tokens ADD COLUMN question TEXT;
ALTER TABLE open_questions ADD COLUMN at INTEGER NOT NULL DEFAULT 0;
ALTER TABLE open_questions ADD COLUMN roles TEXT NOT NULL DEFAULT '';
CREATE INDEX open_questions_by_time ON open_questions (at, question);
CREATE INDEX jobs_untold ON jobs (conversation) WHERE detached = 'untold';
CREATE TABLE row_inputs (job TEXT NOT NULL, number INTEGER NOT NULL, body TEXT NOT NULL, PRIMARY KEY (job, number)) STRICT;
CREATE TABLE outbox (
    webhook TEXT NOT NULL, id TEXT NOT NULL, conversation TEXT NOT NULL, body TEXT NOT NULL,
    attempts INTEGER NOT NULL, due_at INTEGER NOT NULL, PRIMARY KEY (webhook, id)
) STRICT;
CREATE INDEX outbox_by_time ON outbox (webhook, due_at);
CREATE INDEX outbox_by_conversation ON outbox (conversation);

-- Which of a backend's records each change in `activity` names, by their hashes.
CREATE TABLE changed_records (record TEXT NOT NULL, activity INTEGER NOT NULL, conversation TEXT NOT NULL, PRIMARY KEY (record, activity)) STRICT, WITHOUT ROWID;
CREATE INDEX changed_records_by_conversation ON changed_records (conversation);
CREATE INDEX facts_of_grants ON facts (conversation) WHERE substr(body, 1, 10) = '{"granted"';
DROP INDEX activity_running;
CREATE INDEX activity_by_call ON activity (call);
CREATE INDEX conversations_by_tenant ON conversations (tenant, id) WHERE tenant IS NOT NULL;

-- What each call took from a quota's total, and until when that counts.
CREATE TABLE quota_uses (total TEXT NOT NULL, call TEXT NOT NULL, units INTEGER NOT NULL, until INTEGER NOT NULL, PRIMARY KEY (total, call)) STRICT, WITHOUT ROWID;
CREATE INDEX quota_uses_by_expiry ON quota_uses (until);

ALTER TABLE replays ADD COLUMN compressed BLOB;
