-- Moves the outbox's sequences past the ids in use. A copy made by logical replication, as in an upgrade, has the
-- rows but not the sequences.
CREATE OR REPLACE FUNCTION outbox.mend_sequences() RETURNS void
LANGUAGE plpgsql SET enable_seqscan = off SET jit = off AS $$
BEGIN
    PERFORM setval('outbox.hold_id_seq', max(id)) FROM outbox.hold
    HAVING max(id) > coalesce(pg_sequence_last_value('outbox.hold_id_seq'), 0);
    PERFORM setval('outbox.original_edit_id_seq', max(edit_id)) FROM outbox.original
    HAVING max(edit_id) > coalesce(pg_sequence_last_value('outbox.original_edit_id_seq'), 0);
    PERFORM outbox.mend_ids(trust_mark => false);
END
$$;
