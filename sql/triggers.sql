-- Creating a trigger locks writers out, so it happens only once.
IF NOT EXISTS (SELECT FROM pg_trigger WHERE tgrelid = 'outbox.event'::regclass AND tgname = 'check_event') THEN
    CREATE TRIGGER check_event BEFORE INSERT ON outbox.event
        FOR EACH ROW EXECUTE FUNCTION outbox.check_event();
    CREATE CONSTRAINT TRIGGER commit_event AFTER INSERT ON outbox.event DEFERRABLE INITIALLY DEFERRED
        FOR EACH ROW EXECUTE FUNCTION outbox.commit_event();
    CREATE TRIGGER check_event BEFORE UPDATE ON outbox.review
        FOR EACH ROW EXECUTE FUNCTION outbox.check_event();
END IF;
