-- Who may add a trigger to a table or its partitions, but may not act as its owner. The UPDATE or DELETE of --then
-- would run that trigger as the owner.
CREATE OR REPLACE FUNCTION outbox.adopt_borrowers(source regclass)
RETURNS TABLE (borrower text, relation regclass, remedy text)
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    -- pg_partition_tree would wait for a lock on each partition.
    WITH RECURSIVE tree (oid) AS (
        SELECT source::oid UNION ALL SELECT inhrelid FROM pg_inherits JOIN tree ON inhparent = tree.oid)
    SELECT name, part.oid::regclass,
           CASE role WHEN part.relowner
               THEN format('ALTER TABLE %s OWNER TO %s', part.oid::regclass, root.relowner::regrole)
               ELSE format('REVOKE TRIGGER ON %s FROM %s', part.oid::regclass, name) END
    FROM pg_class root, tree JOIN pg_class part USING (oid),
         LATERAL (SELECT part.relowner
                  UNION SELECT grantee FROM aclexplode(part.relacl) WHERE privilege_type = 'TRIGGER') AS holder (role),
         coalesce(nullif(role, 0)::regrole::text, 'PUBLIC') AS name
    WHERE root.oid = source AND (role = 0 OR NOT pg_has_role(role, root.relowner, 'MEMBER'))
$$;
