-- A digest of each of these functions and views, and of the triggers of these tables, as they are now.
-- The settings are those that change how PostgreSQL prints a definition.
CREATE OR REPLACE FUNCTION outbox.digests(names text[]) RETURNS jsonb
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp SET quote_all_identifiers = off SET DateStyle = ISO
SET IntervalStyle = postgres SET TimeZone = UTC SET bytea_output = hex SET standard_conforming_strings = on
SET extra_float_digits = 1 AS $$
    SELECT jsonb_object_agg(name, digest)
    FROM (SELECT o.name, left(md5(string_agg(part.definition, '' ORDER BY part.definition COLLATE "C")), 12) AS digest
          FROM (SELECT * FROM outbox.own_objects() WHERE name = ANY (names) OFFSET 0) o,
               LATERAL (SELECT pg_get_functiondef(o.oid) WHERE o.kind = 'FUNCTION'
                        UNION ALL
                        -- A dump and restore gives names to the columns of subqueries.
                        SELECT regexp_replace(pg_get_viewdef(o.oid), E' AS [^ ,)\n]+', '', 'g')
                               || ARRAY(SELECT attname FROM pg_attribute WHERE attrelid = o.oid ORDER BY attnum)::text
                               || ARRAY(SELECT pg_get_expr(adbin, adrelid) FROM pg_attrdef
                                        WHERE adrelid = o.oid ORDER BY adnum)::text
                        WHERE o.kind = 'TABLE'
                        UNION ALL
                        SELECT pg_get_triggerdef(t.oid) || t.tgenabled::text FROM pg_trigger t
                        WHERE o.kind = 'TABLE' AND t.tgrelid = o.oid
                          AND t.tgname IN ('insert_event', 'commit_event')) AS part (definition)
          WHERE part.definition IS NOT NULL AND o.name <> 'outbox.installed()'
          GROUP BY o.name) each_name
$$;
