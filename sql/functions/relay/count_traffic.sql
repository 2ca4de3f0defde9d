-- Adds to this minute's figures, so that the views need not count history.
CREATE OR REPLACE FUNCTION outbox.count_traffic(
    published bigint DEFAULT 0, expired bigint DEFAULT 0, failed bigint DEFAULT 0,
    total_delay double precision DEFAULT 0, max_delay double precision DEFAULT NULL, backlog bigint DEFAULT NULL)
RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO outbox.traffic AS t
    VALUES (date_trunc('minute', now(), 'UTC'), published, expired, failed, total_delay, max_delay, backlog)
    ON CONFLICT (minute) DO UPDATE
    SET published = t.published + excluded.published, expired = t.expired + excluded.expired,
        failed = t.failed + excluded.failed, total_delay = t.total_delay + excluded.total_delay,
        max_delay = greatest(t.max_delay, excluded.max_delay), backlog = greatest(t.backlog, excluded.backlog);
END
$$;
