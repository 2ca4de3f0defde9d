-- Drops the functions and views of these names that this transaction has not defined; with even_current, all of them.
CREATE OR REPLACE FUNCTION outbox.drop_definitions(names text[], even_current boolean) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    statement text;
BEGIN
    PERFORM 'PRAGMA:disable:security_warnings'; -- regclass and regprocedure quote themselves
    FOR statement IN
        SELECT 'DROP VIEW ' || string_agg(c.oid::regclass::text, ', ')
        FROM pg_class c JOIN pg_rewrite r ON r.ev_class = c.oid AND r.rulename = '_RETURN'
        WHERE c.relnamespace::regnamespace || '.' || c.relname = ANY (names) AND (even_current OR age(r.xmin) > 0)
        HAVING count(*) > 0
        UNION ALL
        SELECT 'DROP FUNCTION ' || string_agg(p.oid::regprocedure::text, ', ')
        FROM pg_proc p
        WHERE p.pronamespace IN ('outbox'::regnamespace, 'inbox'::regnamespace)
          AND p.pronamespace::regnamespace || '.' || p.proname || '()' = ANY (names)
          AND (even_current OR age(p.xmin) > 0)
        HAVING count(*) > 0
    LOOP
        EXECUTE statement;
    END LOOP;
END
$$;
