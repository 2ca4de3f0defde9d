-- Records that a relay is alive, and returns whether it leads. It takes the lease if that is free.
--
-- A leader is gone when it has been silent for six seconds, or at once when its session has ended. The
-- session shows by a lock, taken with the first heartbeat; behind a transaction pooler there is none.
-- A leader that cannot reach the broker also gives way, to a standby that can.
--
-- When the tables have been emptied, standbys leave the leader two seconds to put its name back.
CREATE OR REPLACE FUNCTION outbox.heartbeat(
    me uuid, my_name text, my_version text, my_vhost text, is_pooled boolean, is_new_session boolean,
    my_broker_state text, my_broker_detail text, is_leading boolean DEFAULT false, my_schema integer DEFAULT 1)
RETURNS boolean
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET lock_timeout = '500ms' AS $$
DECLARE
    held   outbox.lease;
    leader outbox.relay;
    mine   outbox.relay;
BEGIN
    IF my_schema < (outbox.installed() -> 'usable_from')::integer THEN
        RAISE invalid_schema_name USING
            MESSAGE = format('the schema is now at version %s, too new for this program, which knows %s; upgrade '
                             'outbox-relay', outbox.installed() -> 'version', my_schema);
    END IF;

    SELECT * INTO held FROM outbox.lease;
    IF NOT FOUND THEN
        INSERT INTO outbox.lease (vacant_since) VALUES (now()) ON CONFLICT DO NOTHING RETURNING * INTO held;
    END IF;
    IF held.vhost <> my_vhost THEN
        RAISE SQLSTATE 'OB002' USING
            MESSAGE = format('this database publishes to vhost %L, but broker.url names vhost %L',
                             held.vhost, my_vhost),
            HINT = 'Correct broker.url; or, to move, stop every relay and run SELECT outbox.forget_vhost();';
    END IF;

    IF is_new_session AND NOT is_pooled THEN
        PERFORM pg_advisory_lock_shared(outbox.lock_id(me::text));
    END IF;
    INSERT INTO outbox.relay AS r (id, name, version, last_seen, pooled, broker_state, broker_detail)
    VALUES (me, my_name, my_version, now(), is_pooled, my_broker_state, my_broker_detail)
    ON CONFLICT (id) DO UPDATE
    SET name = my_name, last_seen = now(), pooled = is_pooled,
        broker_state = my_broker_state, broker_detail = my_broker_detail,
        broker_since = CASE r.broker_state WHEN my_broker_state THEN r.broker_since ELSE now() END
    RETURNING r.* INTO mine;

    IF held.relay_id = me THEN
        -- Only a vhost that has worked is recorded, so a typing mistake does not stick.
        UPDATE outbox.lease SET vhost = my_vhost WHERE vhost IS NULL AND my_broker_state = 'connected';
    ELSIF held.relay_id IS NULL AND is_leading THEN
        UPDATE outbox.lease SET relay_id = me, vacant_since = NULL WHERE relay_id IS NULL;
        RETURN FOUND;
    ELSE
        SELECT * INTO leader FROM outbox.relay r WHERE r.id = held.relay_id;
        IF held.relay_id IS NULL AND (is_new_session OR coalesce(held.vacant_since < now() - interval '2 seconds', true))
           OR leader.last_seen < now() - interval '6 seconds'
           OR (leader.pooled IS NOT TRUE AND pg_try_advisory_xact_lock(outbox.lock_id(held.relay_id::text)))
           OR (leader.broker_state = 'unreachable' AND mine.broker_state = 'connected'
               AND greatest(leader.broker_since, mine.broker_since) < now() - interval '6 seconds') THEN
            UPDATE outbox.lease SET relay_id = me, vacant_since = NULL WHERE relay_id IS NOT DISTINCT FROM held.relay_id;
            RETURN CASE WHEN FOUND THEN outbox.new_epoch() IS NOT NULL ELSE false END;
        END IF;
    END IF;

    -- A slow disk or standby must not cost a leader its lease.
    SET LOCAL synchronous_commit = off;
    RETURN held.relay_id IS NOT DISTINCT FROM me;
END
$$;
