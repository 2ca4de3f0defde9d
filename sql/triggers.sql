-- A trigger counts as a part of its table.
-- defines TABLE outbox.delivery
-- defines TABLE outbox.scheduled

CREATE OR REPLACE TRIGGER insert_event INSTEAD OF INSERT ON outbox.event
    FOR EACH ROW EXECUTE FUNCTION outbox.insert_into_event();
ALTER VIEW outbox.event ALTER id
    SET DEFAULT CASE WHEN current_setting('session_replication_role') = 'replica' THEN outbox.refuse_insert() END;

DO $$
DECLARE
    target     text;
    definition text;
BEGIN
    FOREACH target IN ARRAY ARRAY['outbox.delivery', 'outbox.scheduled'] LOOP
        definition := format('CREATE CONSTRAINT TRIGGER commit_event AFTER INSERT ON %s DEFERRABLE INITIALLY DEFERRED '
                             'FOR EACH ROW EXECUTE FUNCTION outbox.commit_event()', target);
        -- Creating a trigger locks writers out, so it happens only if need be.
        IF NOT EXISTS (SELECT FROM pg_trigger
                       WHERE tgrelid = target::regclass AND tgenabled = 'A' AND pg_get_triggerdef(oid) = definition) THEN
            EXECUTE format('DROP TRIGGER IF EXISTS commit_event ON %1$s; %2$s; '
                           'ALTER TABLE %1$s ENABLE ALWAYS TRIGGER commit_event', target, definition);
        END IF;
    END LOOP;
END
$$;
