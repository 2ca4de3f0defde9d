-- The relay calls it each second, and it writes only when something differs.
CREATE OR REPLACE FUNCTION inbox.set_policy(of_queue text, new_delays_ms bigint[]) RETURNS void
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF NOT EXISTS (SELECT FROM inbox.policy WHERE queue = of_queue AND delays_ms = new_delays_ms) THEN
        INSERT INTO inbox.policy (queue, delays_ms) VALUES (of_queue, new_delays_ms)
        ON CONFLICT (queue) DO UPDATE SET delays_ms = new_delays_ms;
    END IF;
END
$$;
