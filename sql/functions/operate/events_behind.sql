-- What waits behind an event or an inbox message, numbered in order. Only the first five have their names looked up.
CREATE OR REPLACE FUNCTION outbox.events_behind(head_id bigint) RETURNS TABLE (n bigint, name text)
LANGUAGE sql STABLE AS $$
    SELECT n, CASE WHEN n <= 5 THEN (SELECT m.message_id FROM outbox.message_of(id, slot, enqueued_at) m) END
    FROM (SELECT a.id, a.slot, a.enqueued_at, row_number() OVER (ORDER BY a.id) AS n FROM outbox.aside a
          WHERE a.ordering_key = (SELECT u.ordering_key FROM outbox.undelivered u WHERE u.id = head_id LIMIT 1)
            AND a.id > head_id) behind
    UNION ALL
    SELECT n, CASE WHEN n <= 5
                   THEN (SELECT inbox.name_of(m.id, m.message_id) FROM inbox.message m WHERE m.id = behind.id) END
    FROM (SELECT p.id, row_number() OVER (ORDER BY p.id) AS n
          FROM inbox.review r JOIN inbox.pending head ON head.id = r.message
          JOIN inbox.pending p ON p.line = head.line AND p.id > head.id
          WHERE r.id = head_id) behind
$$;
