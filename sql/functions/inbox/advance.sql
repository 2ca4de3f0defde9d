-- Makes the first message of each of these lines due, if it is blocked. It waits for nobody: a line whose message is
-- locked gets a reminder instead.
CREATE OR REPLACE FUNCTION inbox.advance(of_queue text, lines bigint[]) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    heads   tid[];
    stalled bigint[];
BEGIN
    SELECT array_agg(head.row_version), array_agg(line) INTO heads, stalled
    FROM unnest(lines) AS line, inbox.next_in_line(line, 0) head WHERE head.state = 'blocked';
    IF heads IS NULL THEN
        RETURN;
    END IF;

    WITH advanced AS (
        UPDATE inbox.pending SET state = 'ready', due_at = now()
        WHERE ctid = ANY (ARRAY(SELECT ctid FROM inbox.pending WHERE ctid = ANY (heads) FOR UPDATE SKIP LOCKED))
        RETURNING line
    )
    INSERT INTO inbox.reminder (queue, lines)
    SELECT of_queue, array_agg(line) FROM (SELECT unnest(stalled) EXCEPT TABLE advanced) AS missed (line)
    HAVING count(*) > 0;
END
$$;
