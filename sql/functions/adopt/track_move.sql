-- PostgreSQL moves a row to another partition by deleting and inserting it, and fires the AFTER INSERT triggers.
-- Only the BEFORE triggers tell that from a new row: they see an UPDATE, a DELETE of the same version of the row, and
-- an INSERT, with nothing in between. This one follows those steps in a setting, which the adopted table's trigger
-- reads in its WHEN clause. Each depth of triggers has its own, since they may write to the table too.
CREATE OR REPLACE FUNCTION outbox.track_move() RETURNS trigger
LANGUAGE plpgsql AS $$
DECLARE
    setting constant text := 'outbox.move_' || pg_trigger_depth() - 1;
    step    text := coalesce(current_setting(setting, true), '');
    stamp   timestamptz;
BEGIN
    IF TG_OP = 'INSERT' AND step = '' THEN
        RETURN NEW;
    END IF;
    -- Another trigger can call a move off halfway. The time keeps its steps from counting in a later statement.
    stamp := statement_timestamp();
    IF TG_OP = 'UPDATE' THEN
        step := concat('updated ', TG_RELID, OLD.ctid, stamp);
    ELSIF TG_OP = 'DELETE' THEN
        step := CASE step WHEN concat('updated ', TG_RELID, OLD.ctid, stamp) THEN concat('deleted ', stamp) ELSE '' END;
    ELSE
        step := CASE step WHEN concat('deleted ', stamp) THEN 'moved' ELSE '' END;
    END IF;
    step := set_config(setting, step, true);
    RETURN coalesce(NEW, OLD);
END
$$;
