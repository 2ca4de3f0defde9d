-- The ids in this range whose messages are still needed, by a delivery or by history.
CREATE OR REPLACE FUNCTION outbox.ids_in_use(first bigint, last bigint) RETURNS SETOF bigint
LANGUAGE sql STABLE AS $$
    SELECT u.id FROM outbox.undelivered u WHERE u.id BETWEEN first AND last
    UNION ALL
    SELECT id FROM outbox.receipt r, unnest(r.ids) id
    WHERE r.block BETWEEN outbox.block_of(first) AND outbox.block_of(last) AND id BETWEEN first AND last
$$;
