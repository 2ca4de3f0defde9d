-- Lets the lines go on after an operator has taken these messages out of them, or out of review.
CREATE OR REPLACE FUNCTION inbox.move_on(changed inbox.pending[]) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    line record;
BEGIN
    FOR line IN SELECT queue, array_agg(DISTINCT ordering_key) FILTER (WHERE ordering_key IS NOT NULL) AS keys
                FROM unnest(changed) GROUP BY queue
    LOOP
        IF line.keys IS NOT NULL THEN
            PERFORM inbox.advance(line.queue, line.keys);
            INSERT INTO inbox.reminder (queue, ordering_keys) VALUES (line.queue, line.keys);
        END IF;
        PERFORM inbox.announce(line.queue);
    END LOOP;
END
$$;
