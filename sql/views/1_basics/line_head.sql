CREATE OR REPLACE VIEW outbox.line_head AS
SELECT ordering_key, min(id) AS id FROM outbox.aside WHERE kind IN ('retry', 'review') AND ordering_key IS NOT NULL
GROUP BY ordering_key;

COMMENT ON VIEW outbox.line_head
    IS 'Internal: the first failed event of each key. Later events of the key are blocked.';
