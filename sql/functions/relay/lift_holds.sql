-- Returns the oldest events of a hold that is over, and removes the holds that have none left. The caller
-- holds lock_lines, and releases them. Any that is behind a stuck key is simply parked again.
CREATE OR REPLACE FUNCTION outbox.lift_holds(max_events integer, max_bytes bigint) RETURNS bigint[]
LANGUAGE plpgsql AS $$
DECLARE
    lifted_id bigint;
    ids       bigint[] := ARRAY[]::bigint[];
BEGIN
    UPDATE outbox.hold h SET lifted = true WHERE NOT h.lifted AND outbox.hold_is_over(h);

    FOR lifted_id IN SELECT h.id FROM outbox.hold h WHERE h.lifted ORDER BY h.id LOOP
        ids := ARRAY(
            SELECT oldest.id
            FROM (SELECT w.id, sum(w.size)
                  OVER (ORDER BY w.hold_id, w.id ROWS UNBOUNDED PRECEDING) - w.size AS bytes_before
                  FROM outbox.aside w WHERE w.hold_id BETWEEN lifted_id AND lifted_id
                  ORDER BY w.hold_id, w.id LIMIT max_events) oldest
            WHERE oldest.bytes_before < max_bytes);
        EXIT WHEN cardinality(ids) > 0;
        DELETE FROM outbox.hold h WHERE h.id = lifted_id;
    END LOOP;
    RETURN ids;
END
$$;
