-- Returns NULL if the key is new, and otherwise the message id that it was first used for.
CREATE OR REPLACE FUNCTION outbox.claim_idempotency_key(scope text, new_key text, new_message_id text, body bytea)
RETURNS text
LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
    digest bytea := sha256(coalesce(body, ''));
    first  outbox.idempotency_key;
BEGIN
    IF new_key = '' THEN
        RAISE invalid_parameter_value USING
            MESSAGE = 'outbox: idempotency_key is empty', HINT = 'Leave it NULL to enqueue without one.';
    END IF;

    -- The SELECT needs its own snapshot to see a rival that committed meanwhile, and may find the key pruned.
    LOOP
        INSERT INTO outbox.idempotency_key (exchange, key, message_id, fingerprint)
        VALUES (scope, new_key, new_message_id, digest) ON CONFLICT DO NOTHING;
        IF FOUND THEN
            RETURN NULL;
        END IF;
        SELECT * INTO first FROM outbox.idempotency_key k WHERE k.exchange = scope AND k.key = new_key;
        EXIT WHEN FOUND;
    END LOOP;

    -- outbox.erase blanks the fingerprint.
    IF first.fingerprint NOT IN (digest, '') THEN
        RAISE unique_violation USING
            MESSAGE = format('outbox: idempotency_key %L was already used with another payload', new_key),
            DETAIL = format('It belongs to message %s.', first.message_id);
    END IF;
    RETURN first.message_id;
END
$$;
