CREATE OR REPLACE VIEW outbox.line_head AS
SELECT ordering_key, min(id) AS id
FROM (SELECT ordering_key, id FROM outbox.review
      UNION ALL SELECT ordering_key, id FROM outbox.waiting WHERE kind = 'retry') failed
WHERE ordering_key IS NOT NULL
GROUP BY ordering_key;

COMMENT ON VIEW outbox.line_head
    IS 'Internal: the first failed event of each key. Later events of the key are blocked.';
