-- Draws an event's id. Ids give a key its order and a delivery its message, so none may be issued twice. A second
-- sequence counts the same draws, and so shows when the first has been set back, or when a copy of the database came
-- without either.
CREATE OR REPLACE FUNCTION outbox.next_id() RETURNS bigint
LANGUAGE sql AS $$
    SELECT CASE WHEN coalesce(outbox.least_next_id() > nextval('outbox.event_id_seq'), true)
                THEN outbox.mend_and_draw_id()
                WHEN nextval('outbox.id_mark') IS NOT NULL THEN currval('outbox.event_id_seq') END
$$;
