-- Takes messages out of those pending, whatever their state. A worker that has one can no longer complete it.
CREATE OR REPLACE FUNCTION inbox.withdraw(messages bigint[]) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    withdrawn inbox.pending[];
BEGIN
    WITH gone AS (DELETE FROM inbox.pending p WHERE p.id = ANY (messages) RETURNING p)
    SELECT array_agg(gone.p) INTO withdrawn FROM gone;
    PERFORM inbox.move_on(withdrawn);
END
$$;
