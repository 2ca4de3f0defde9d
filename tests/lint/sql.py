"""Run plpgsql_check over every function of the schema: python3 -m lint.sql SCHEMA.sql"""
import sys
from pathlib import Path

import psycopg

from support.servers import Postgres

FINDINGS = """
SELECT p.oid::regprocedure::text, c.lineno, c.level, c.message
FROM pg_proc p
JOIN pg_language l ON l.oid = p.prolang AND l.lanname = 'plpgsql'
LEFT JOIN pg_trigger t ON t.tgfoid = p.oid,
     plpgsql_check_function_tb(p.oid, coalesce(t.tgrelid, CASE p.prorettype WHEN 'trigger'::regtype
                                                             THEN 'pg_am'::regclass::oid ELSE 0 END),
                               fatal_errors => false,
                               security_warnings => true, extra_warnings => false) c
WHERE p.pronamespace::regnamespace::text IN ('outbox', 'inbox')
UNION ALL
SELECT p.oid::regprocedure::text, 0, 'error', 'SECURITY DEFINER without a fixed search_path'
FROM pg_proc p
WHERE p.pronamespace::regnamespace::text IN ('outbox', 'inbox') AND p.prosecdef
  AND NOT coalesce('search_path=pg_catalog, pg_temp' = ANY (p.proconfig), false)
UNION ALL
SELECT p.oid::regprocedure::text, 0, 'error',
       'SECURITY DEFINER with a polymorphic argument, whose cast would be the caller''s code'
FROM pg_proc p
WHERE p.pronamespace::regnamespace::text IN ('outbox', 'inbox') AND p.prosecdef
  AND EXISTS (SELECT FROM pg_type t WHERE t.oid = ANY (p.proargtypes) AND t.typtype = 'p')
UNION ALL
SELECT p.oid::regprocedure::text, 0, 'error', 'SECURITY DEFINER without the test that sql/bundle adds after BEGIN'
FROM pg_proc p
WHERE p.pronamespace::regnamespace::text IN ('outbox', 'inbox') AND p.prosecdef AND p.prosrc !~ 'rights_are_lost'
"""


def main(schema: Path) -> int:
    with Postgres() as postgres, psycopg.connect(postgres.url(), autocommit=True) as database:
        database.execute("CREATE EXTENSION plpgsql_check")
        database.execute(schema.read_bytes())
        findings = database.execute(FINDINGS).fetchall()
    for function, line, level, message in findings:
        print(f"{function}:{line}: {level}: {message}")
    return 1 if findings else 0


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1])))
