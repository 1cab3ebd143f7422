-- From format 2 to format 3. Facts and replay records have new kinds, and a checkpoint has another shape.
DELETE FROM checkpoints;

ALTER TABLE format ADD PRIMARY KEY (number);
ALTER TABLE scanned_files REPLICA IDENTITY FULL;
ALTER TABLE file_marks REPLICA IDENTITY FULL;

ALTER TABLE conversations ADD COLUMN turn bigint NOT NULL DEFAULT 0;
ALTER TABLE jobs ADD COLUMN fingerprint bigint, ADD COLUMN turn bigint NOT NULL DEFAULT 0,
    ADD COLUMN waiting text, ADD COLUMN wake_at bigint;
CREATE INDEX ON jobs (wake_at) WHERE wake_at IS NOT NULL;
CREATE TABLE replay_files (
    job text COLLATE "C" NOT NULL, number bigint NOT NULL, position bigint NOT NULL, content bytea NOT NULL,
    PRIMARY KEY (job, number, position)
);
ALTER TABLE conversations ADD COLUMN tenant text COLLATE "C";
ALTER TABLE jobs ADD COLUMN detached text;
CREATE INDEX jobs_untold ON jobs (conversation) WHERE detached = 'untold';
ALTER TABLE tokens ADD COLUMN roles text, ADD COLUMN question text COLLATE "C";
ALTER TABLE open_questions ADD COLUMN at bigint NOT NULL DEFAULT 0, ADD COLUMN roles text NOT NULL DEFAULT '';
CREATE INDEX ON open_questions (at, question);
CREATE TABLE row_inputs (
    job text COLLATE "C" NOT NULL, number bigint NOT NULL, body text NOT NULL, PRIMARY KEY (job, number)
);
CREATE TABLE outbox (
    webhook text COLLATE "C" NOT NULL, id text COLLATE "C" NOT NULL, conversation text COLLATE "C" NOT NULL,
    body text NOT NULL, attempts bigint NOT NULL, due_at bigint NOT NULL, PRIMARY KEY (webhook, id)
);
CREATE INDEX ON outbox (webhook, due_at);
CREATE INDEX ON outbox (conversation);
ALTER TABLE image_uses ALTER CONSTRAINT image_uses_hash_fkey DEFERRABLE INITIALLY DEFERRED;
ALTER TABLE letters RENAME TO forwarded_requests;
ALTER SEQUENCE letter_ids RENAME TO request_ids;

DROP FUNCTION erase, fence;
CREATE FUNCTION fence(conversation text, host text, claimed bigint, number bigint) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    UPDATE conversations SET commits = coalesce(number, commits)
    WHERE id = conversation AND owner = host AND epoch = claimed AND coalesce(commits + 1 = number, true);
    IF FOUND THEN
        RETURN;
    ELSIF EXISTS (SELECT FROM conversations WHERE id = conversation AND epoch = claimed AND commits = number) THEN
        RAISE 'this commit is stored already' USING ERRCODE = 'SG002';
    END IF;
    RAISE 'this host no longer owns the conversation' USING ERRCODE = 'SG001';
END $$;

-- Which of a backend's records each change in `activity` names, by their hashes.
CREATE TABLE changed_records (record text NOT NULL, activity bigint NOT NULL, conversation text COLLATE "C" NOT NULL, PRIMARY KEY (record, activity));
CREATE INDEX ON changed_records (conversation);
CREATE INDEX ON facts (conversation) WHERE substr(body, 1, 10) = '{"granted"';
DROP INDEX activity_call_idx;
CREATE INDEX activity_by_call ON activity (call);
CREATE INDEX conversations_by_tenant ON conversations (tenant, id) WHERE tenant IS NOT NULL;

-- What each call took from a quota's total, and until when that counts.
CREATE TABLE quota_uses (total text NOT NULL, call text NOT NULL, units bigint NOT NULL, until bigint NOT NULL, PRIMARY KEY (total, call));
CREATE INDEX ON quota_uses (until);

ALTER TABLE replays ADD COLUMN compressed bytea;
