CREATE OR REPLACE FUNCTION inbox.end_effect(
    consumer text, message_id text, fence bigint, succeeded boolean DEFAULT true)
RETURNS boolean
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET enable_seqscan = off AS $$
BEGIN
    UPDATE inbox.token t SET state = CASE WHEN succeeded THEN 'done' ELSE 'failed' END, at = now()
    WHERE t.consumer = end_effect.consumer AND t.message_id = end_effect.message_id AND t.fence = end_effect.fence
      AND t.state = 'processing';
    RETURN FOUND;
END
$$;

COMMENT ON FUNCTION inbox.end_effect IS
    'Marks a token done or failed. Returns false if the timeout passed and someone else has taken it over.';
