-- Makes the first message of each of these lines due, if it is blocked. It waits for nobody: a key whose message is
-- locked gets a reminder instead.
CREATE OR REPLACE FUNCTION inbox.advance(of_queue text, keys text[]) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    blocked tid[];
BEGIN
    SELECT array_agg(head.row_version), array_agg(key) INTO blocked, keys
    FROM unnest(keys) AS key, inbox.next_in_line(of_queue, key, 0) head WHERE head.state = 'blocked';
    IF blocked IS NULL THEN
        RETURN;
    END IF;

    WITH advanced AS (
        UPDATE inbox.pending SET state = 'ready', due_at = now()
        WHERE ctid = ANY (ARRAY(SELECT ctid FROM inbox.pending WHERE ctid = ANY (blocked) FOR UPDATE SKIP LOCKED))
        RETURNING ordering_key
    )
    INSERT INTO inbox.reminder (queue, ordering_keys)
    SELECT of_queue, array_agg(key) FROM (SELECT unnest(keys) EXCEPT TABLE advanced) AS missed (key)
    HAVING count(*) > 0;
END
$$;
