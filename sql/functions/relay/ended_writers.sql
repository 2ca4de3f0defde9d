-- Those of these transactions that have ended. Unlike pg_locks, a snapshot shows that at the very moment that
-- their events become visible.
CREATE OR REPLACE FUNCTION outbox.ended_writers(xids bigint[]) RETURNS SETOF bigint
LANGUAGE sql STABLE AS $$
    SELECT xid FROM unnest(xids) xid WHERE pg_visible_in_snapshot(xid::text::xid8, pg_current_snapshot())
$$;
