-- Whether an event is among those the relay lists: ascending ids, with their enqueue times. The time
-- matters because an id can be issued again, and an old confirm must not settle a new event.
--
-- It is inlined as an index condition and a binary search, which leaves no join to be planned badly.
CREATE OR REPLACE FUNCTION outbox.is_listed(id bigint, enqueued_at timestamptz, ids bigint[], stamps timestamptz[])
RETURNS boolean
LANGUAGE sql IMMUTABLE
RETURN id = ANY (ids) AND enqueued_at = stamps[width_bucket(id, ids)];
