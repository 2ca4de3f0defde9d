-- What follows the installing of these functions and views: their former signatures go, and their rights are set.
-- Returns their digests.
CREATE OR REPLACE FUNCTION outbox.finish_definitions(names text[], old_objects oid[]) RETURNS jsonb
LANGUAGE plpgsql AS $$
BEGIN
    PERFORM outbox.drop_definitions(names, even_current => false);
    PERFORM outbox.revoke_defaults(old_objects);
    PERFORM outbox.renew_grants(only_for => ARRAY(SELECT o.oid FROM outbox.own_objects() o WHERE o.name = ANY (names)));
    RETURN outbox.digests(names);
END
$$;
