-- Called by a SECURITY DEFINER function, in which current_user is the owner.
CREATE OR REPLACE FUNCTION outbox.admit_only_owner() RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF NOT pg_has_role(coalesce(nullif(current_setting('role'), 'none')::name, session_user), current_user, 'MEMBER') THEN
        RAISE insufficient_privilege USING
            MESSAGE = 'outbox: this database was restored without its rights, so only the schema''s owner may use it',
            HINT = 'Run outbox-relay migrate, and give each role its profile with outbox.grant.';
    END IF;
END
$$;
