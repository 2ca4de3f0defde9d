-- Keeps the rule that no line is ever stranded: a follower with nothing set aside ahead of it has a due
-- time. Call it, holding lock_lines, after any change to the lines of these keys.
--
-- Without "at_once" the time is a few seconds off. The key's earlier events are then still with the
-- relay, which asks for the followers as soon as it is ready for them.
CREATE OR REPLACE FUNCTION outbox.advance_lines(keys text[], at_once boolean) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    due timestamptz := CASE WHEN at_once THEN now() ELSE now() + interval '5 seconds' END;
BEGIN
    UPDATE outbox.aside w SET due_at = due
    WHERE w.id = ANY (ARRAY(
              SELECT first.id
              FROM (SELECT DISTINCT unnest(keys) COLLATE "C") AS line (key), outbox.first_in_line(line.key) first
              WHERE line.key IS NOT NULL AND first.kind = 'follower'))
      AND coalesce(w.due_at > due, true);
END
$$;
