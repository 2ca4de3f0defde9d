-- Explains each event that an operator named, and that is neither among those chosen nor there to be chosen.
CREATE OR REPLACE FUNCTION outbox.review_absent(ids bigint[], message_ids text[], chosen bigint[], discarded boolean)
RETURNS TABLE (name text, note text)
LANGUAGE plpgsql STABLE SECURITY DEFINER SET search_path = pg_catalog, pg_temp
SET plan_cache_mode = force_custom_plan SET jit = off AS $$
BEGIN
    RETURN QUERY
    WITH present AS (
        SELECT id, message_id FROM outbox.review_find(ids, message_ids) WHERE NOT discarded
        UNION ALL SELECT id, message_id FROM outbox.discarded_find(ids, message_ids) WHERE discarded
    ), absent (id, message_id) AS (
        (SELECT unnest(ids), NULL EXCEPT SELECT id, NULL FROM present EXCEPT SELECT unnest(chosen), NULL)
        UNION ALL
        (SELECT NULL::bigint, unnest(message_ids) EXCEPT SELECT NULL, message_id FROM present)
    )
    SELECT coalesce(id::text, message_id),
           CASE WHEN discarded THEN 'not among the discarded events that have a payload' ELSE 'not in review' END
           || outbox.last_action(id, message_id)
    FROM absent ORDER BY id, message_id;
END
$$;
