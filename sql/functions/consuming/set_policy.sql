CREATE OR REPLACE FUNCTION inbox.set_policy(of_queue text, new_delays_ms bigint[]) RETURNS void
LANGUAGE sql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
    INSERT INTO inbox.policy VALUES (of_queue, new_delays_ms) ON CONFLICT (queue)
        DO UPDATE SET delays_ms = new_delays_ms
$$;
