-- Moves the sequence past the ids in use. A copy made by logical replication has the rows but not the sequence, and
-- new messages would collide with older ones, or overtake them. The caller holds inbox.lock_arrivals.
CREATE OR REPLACE FUNCTION inbox.mend_sequence() RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    PERFORM setval('inbox.message_id_seq', used.highest)
    FROM greatest((SELECT max(id) FROM inbox.message),
                  (SELECT passed FROM inbox.payload_cursor WHERE singleton)) AS used (highest)
    WHERE used.highest > coalesce(pg_sequence_last_value('inbox.message_id_seq'), 0);
END
$$;
