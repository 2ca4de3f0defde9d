-- The columns that some SQL names. It goes by words, so a function with a column's name counts as that column.
CREATE OR REPLACE FUNCTION outbox.adopt_names(source regclass, code text) RETURNS SETOF pg_attribute
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT * FROM pg_attribute
    WHERE attrelid = source AND attnum > 0 AND attname::text IN (
        SELECT CASE WHEN token[1] LIKE '"%' THEN replace(substr(token[1], 2, length(token[1]) - 2), '""', '"')
                    ELSE lower(token[1] COLLATE "C") END
        FROM regexp_matches(code, $re$(--[^\n]*|'[^']*'|("[^"]*")+|\w+)$re$, 'g') AS token)
    ORDER BY attnum
$$;
