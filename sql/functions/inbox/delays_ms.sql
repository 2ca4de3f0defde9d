-- The wait after each failed attempt. Until a relay has stored its policy, the defaults of the retry settings apply.
CREATE OR REPLACE FUNCTION inbox.delays_ms(of_queue text) RETURNS bigint[]
LANGUAGE sql STABLE AS $$
    SELECT coalesce((SELECT p.delays_ms FROM inbox.policy p WHERE p.queue = of_queue),
                    ARRAY(SELECT least(1000::bigint << doublings, 3600000) FROM generate_series(0, 14) doublings))
$$;
