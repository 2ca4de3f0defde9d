CREATE OR REPLACE VIEW outbox.review_summary AS
SELECT source, cause, exchange, routing_key, count(*) AS events, now() - min(review_since) AS oldest_age,
       now() - max(review_since) AS newest_age, min(last_error COLLATE "C") AS sample_error
FROM outbox.review
GROUP BY source, cause, exchange, routing_key;

COMMENT ON VIEW outbox.review_summary IS 'The events in review, by cause and destination, with their time there.';
