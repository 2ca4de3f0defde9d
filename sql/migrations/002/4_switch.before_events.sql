-- The application's writers wait from here to the commit, while views take the names of version 1's tables.

-- Users' own views, and functions with an SQL body, would follow the old tables to their new names.
PERFORM set_config('outbox.users_definitions', coalesce(jsonb_object_agg(name, definition), '{}')::text, true)
FROM pg_depend d,
     LATERAL (SELECT v.oid::regclass::text,
                     format('CREATE OR REPLACE VIEW %s %s AS %s', v.oid::regclass,
                            'WITH (' || array_to_string(v.reloptions, ', ') || ')', pg_get_viewdef(v.oid))
              FROM pg_rewrite r JOIN pg_class v ON v.oid = r.ev_class AND v.relkind = 'v'
              WHERE d.classid = r.tableoid AND d.objid = r.oid AND NOT outbox.is_ours(v.oid)
              UNION ALL
              SELECT p.oid::regprocedure::text, pg_get_functiondef(p.oid)
              FROM pg_proc p WHERE d.classid = p.tableoid AND d.objid = p.oid) AS theirs (name, definition)
WHERE d.refclassid = 'pg_class'::regclass AND d.classid IN ('pg_rewrite'::regclass, 'pg_proc'::regclass)
  AND d.refobjid = ANY ('{outbox.event, outbox.waiting, outbox.review, outbox.history}'::regclass[]);

PERFORM outbox.catch_up_with_version_1(and_lock => true);
DROP FUNCTION outbox.catch_up_with_version_1, outbox.copy_version_1;

-- What was cancelled after it had been copied is in the old history.
WITH cancelled AS (
    DELETE FROM outbox.scheduled s
    WHERE s.id = ANY (ARRAY(SELECT id FROM outbox.history WHERE outcome = 'discarded'
                            AND id >= (SELECT min(id) FROM outbox.scheduled)))
      AND NOT EXISTS (SELECT FROM outbox.waiting w WHERE w.id = s.id)
    RETURNING s.id
)
DELETE FROM outbox.message_0 WHERE id = ANY (ARRAY(TABLE cancelled));

ALTER SEQUENCE outbox.event_id_seq RENAME TO event_v1_id_seq;
-- The relay's cursor relies on ids being drawn one at a time, under a lock that lasts to the commit.
-- The very first draw only finds that outbox.id_mark is not set.
CREATE SEQUENCE outbox.event_id_seq MINVALUE 0 CACHE 1;
PERFORM setval('outbox.event_id_seq', last_value) FROM outbox.event_v1_id_seq WHERE is_called;

DROP FUNCTION IF EXISTS outbox.check_event() CASCADE; -- with its triggers
ALTER TABLE outbox.event RENAME TO event_v1;
ALTER TABLE outbox.waiting RENAME TO waiting_v1;
ALTER TABLE outbox.review RENAME TO review_v1;
-- defines TABLE outbox.history_v1
ALTER TABLE outbox.history RENAME TO history_v1;

COMMENT ON TABLE outbox.history_v1 IS 'History from before schema version 2. Nothing is added, and it ages out.';
