CREATE OR REPLACE VIEW outbox.throughput AS
SELECT minute, published, expired, failed AS failed_attempts,
       make_interval(secs => total_delay / nullif(published, 0)) AS mean_delay,
       make_interval(secs => max_delay) AS max_delay, backlog
FROM outbox.traffic;

COMMENT ON VIEW outbox.throughput IS 'One row for each minute of the last week in which a relay led.';
COMMENT ON COLUMN outbox.throughput.mean_delay IS
    'From when an event was due until it was recorded as published, which is up to 50 ms after its confirm.';
COMMENT ON COLUMN outbox.throughput.backlog IS 'The most events seen due and undelivered, not counting review.';
