-- Lets the lines go on after an operator has changed these messages.
CREATE OR REPLACE FUNCTION inbox.move_on(changed inbox.pending[]) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    touched record;
BEGIN
    FOR touched IN SELECT queue, array_agg(DISTINCT line) FILTER (WHERE line IS NOT NULL) AS lines
                   FROM unnest(changed) GROUP BY queue
    LOOP
        IF touched.lines IS NOT NULL THEN
            PERFORM inbox.advance(touched.queue, touched.lines);
            INSERT INTO inbox.reminder (queue, lines) VALUES (touched.queue, touched.lines);
        END IF;
        PERFORM inbox.announce(touched.queue);
    END LOOP;
END
$$;
