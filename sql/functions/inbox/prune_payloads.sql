-- Removes one batch of the payloads that arrived before the cutoff, and returns whether there may be more. A cursor
-- passes each message once. One that is still needed then is listed as spared, and looked at again from that list.
CREATE OR REPLACE FUNCTION inbox.prune_payloads(cutoff timestamptz, discarded_since timestamptz, batch integer)
RETURNS boolean
LANGUAGE plpgsql AS $$
DECLARE
    start_after bigint := coalesce((SELECT passed FROM inbox.payload_cursor WHERE singleton), 0);
    old         bigint[];
    spent       bigint[];
BEGIN
    old := ARRAY(
        SELECT id FROM (SELECT id, bool_and(received_at < cutoff) OVER (ORDER BY id) AS all_old
                        FROM (SELECT id, received_at FROM inbox.message WHERE id > start_after
                              ORDER BY id LIMIT batch) ahead) judged
        WHERE all_old ORDER BY id);
    IF old <> '{}' THEN
        INSERT INTO inbox.payload_cursor (passed) VALUES (old[cardinality(old)])
        ON CONFLICT (singleton) DO UPDATE SET passed = excluded.passed;
    END IF;

    old := old || ARRAY(
        SELECT s.message FROM inbox.payload_spared s
        WHERE (SELECT true FROM inbox.need_for(s.message, discarded_since)) IS NULL
          AND (SELECT m.received_at >= cutoff FROM inbox.message m WHERE m.id = s.message) IS NOT TRUE
        ORDER BY s.message LIMIT batch - cardinality(old));

    spent := inbox.let_go(old, discarded_since);
    PERFORM inbox.drop_contents(spent);
    DELETE FROM inbox.payload_spared WHERE message = ANY (spent);
    INSERT INTO inbox.payload_spared SELECT unnest(old) EXCEPT SELECT unnest(spent) ON CONFLICT DO NOTHING;
    RETURN cardinality(old) = batch AND (spent <> '{}' OR old[1] > start_after);
END
$$;
