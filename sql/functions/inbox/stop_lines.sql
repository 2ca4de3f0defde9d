-- The first message of each line gives up its turn, and its lease if it is out. It is rewritten in any state, so that
-- a transaction with an older snapshot cannot move the line either.
CREATE OR REPLACE FUNCTION inbox.stop_lines(lines bigint[]) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    heads bigint[] := ARRAY(
        SELECT (SELECT p.id FROM inbox.pending p WHERE p.line BETWEEN one.line AND one.line
                ORDER BY p.line, p.id LIMIT 1 FOR UPDATE)
        FROM unnest(lines) AS one (line));
BEGIN
    UPDATE inbox.pending
    SET state = CASE state WHEN 'review' THEN 'review' ELSE 'blocked' END, due_at = NULL,
        excused = excused + (state = 'taken')::integer
    WHERE id = ANY (heads);
END
$$;
