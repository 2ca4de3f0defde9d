-- review_retry for the inbox's messages: hands them to the workers again, with any edits.
CREATE OR REPLACE FUNCTION inbox.reopen(review_ids bigint[]) RETURNS SETOF outbox.review
LANGUAGE plpgsql AS $$
DECLARE
    r outbox.review;
    m inbox.message;
BEGIN
    FOR r IN SELECT * FROM outbox.review WHERE id = ANY (review_ids) AND source = 'inbox' ORDER BY id LOOP
        UPDATE inbox.message
        SET payload = coalesce(r.payload_bytes, convert_to(r.payload::text, 'UTF8')), headers = r.headers,
            exchange = r.exchange, routing_key = r.routing_key
        WHERE id = (r.failures -> 0 ->> 'inbox_id')::bigint RETURNING * INTO m;
        CONTINUE WHEN NOT FOUND;

        INSERT INTO inbox.pending (id, due_at, attempts, excused, queue, ordering_key, failures)
        VALUES (m.id, now(), r.attempts, r.attempts, m.queue, m.ordering_key, r.failures)
        ON CONFLICT (id) DO UPDATE SET state = 'ready', due_at = now(), excused = excluded.excused, crashes = 0;
        DELETE FROM outbox.review WHERE id = r.id;
        PERFORM inbox.announce(m.queue);
        RETURN NEXT r;
    END LOOP;
END
$$;
