-- The first thing that an adopted table's trigger does. It runs as the owner of its function, and so does any cast or
-- trigger that it sets off. No other role may be able to put such code in its way: not a new owner of the table, and
-- not one that hangs the function on a table of its own, as anyone can after a restore without privileges.
CREATE OR REPLACE FUNCTION outbox.guard_trigger(adopted regclass, fired regclass) RETURNS void
LANGUAGE plpgsql STABLE AS $$
DECLARE
    owner     regrole;
    is_latest boolean;
BEGIN
    IF adopted NOT IN (fired, coalesce(pg_partition_root(fired), fired)) THEN -- the usual cases need no query
        IF adopted NOT IN (SELECT pg_partition_ancestors(fired)) THEN
            RAISE insufficient_privilege USING
                MESSAGE = format('outbox: this trigger was made for %s, and not for %s', adopted, fired),
                HINT = 'If the table was renamed, adopt it again.';
        END IF;
    END IF;

    SELECT relowner, xmax = '0' INTO owner, is_latest FROM pg_class WHERE oid = adopted;
    IF is_latest IS NOT TRUE AND current_setting('transaction_isolation') IN ('repeatable read', 'serializable') THEN
        -- The snapshot may be older than the owner. Privileges are always current, and an owner can grant them all.
        owner := (SELECT min(oid) FROM pg_roles WHERE has_table_privilege(oid, adopted, 'TRIGGER WITH GRANT OPTION')
                                                  AND NOT pg_has_role(oid, current_user, 'MEMBER'));
    END IF;
    IF NOT pg_has_role(owner, current_user, 'MEMBER') THEN
        RAISE insufficient_privilege USING
            MESSAGE = format('outbox: %s now belongs to %s, but its trigger runs as %I', adopted, owner, current_user),
            HINT = format('Run ALTER FUNCTION %s() OWNER TO %s, and give that role the profile "application".',
                          outbox.adopt_function(adopted), owner);
    END IF;
END
$$;
