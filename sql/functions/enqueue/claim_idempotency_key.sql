-- Returns NULL if the key is new, and otherwise the message id that it was first used for.
CREATE OR REPLACE FUNCTION outbox.claim_idempotency_key(scope text, new_key text, new_message_id text, body bytea)
RETURNS text
LANGUAGE plpgsql AS $$
DECLARE
    first outbox.idempotency_key;
BEGIN
    IF new_key = '' THEN
        RAISE invalid_parameter_value USING
            MESSAGE = 'outbox: idempotency_key is empty', HINT = 'Leave it NULL to enqueue without one.';
    END IF;

    -- The look-up needs its own snapshot to see a rival that committed meanwhile, and may find the key pruned.
    LOOP
        INSERT INTO outbox.idempotency_key (exchange, key, message_id, fingerprint)
        VALUES (scope, new_key, new_message_id, sha256(body)) ON CONFLICT DO NOTHING;
        IF FOUND THEN
            RETURN NULL;
        END IF;
        first := outbox.first_use_of(scope, new_key);
        EXIT WHEN first.key IS NOT NULL;
    END LOOP;

    -- outbox.erase blanks the fingerprint.
    IF first.fingerprint NOT IN (sha256(body), '') THEN
        RAISE unique_violation USING
            MESSAGE = format('outbox: idempotency_key %L was already used with another payload', new_key),
            DETAIL = format('It belongs to message %s.', first.message_id);
    END IF;
    RETURN first.message_id;
END
$$;

-- Apart, so that only a repeat pays for the setting.
CREATE OR REPLACE FUNCTION outbox.first_use_of(scope text, used_key text) RETURNS outbox.idempotency_key
LANGUAGE plpgsql SET enable_seqscan = off AS $$
BEGIN
    RETURN (SELECT k FROM outbox.idempotency_key k WHERE k.exchange = scope AND k.key = used_key);
END
$$;
