#include "db/schema.h"

#include <inttypes.h>

/* The Makefile supplies SCHEMA_FILE, SCHEMA_VERSION and SCHEMA_REVISION. */
EMBED(SCHEMA_SCRIPT, SCHEMA_FILE);

int64_t schema_known_version(void)
{
    return SCHEMA_VERSION;
}

static bool read_version(struct db *db, int64_t *version, int64_t *usable_from, struct error *err)
{
    struct pg_result *rows = db_call(db, "SELECT version, usable_from FROM outbox.schema_version()", NULL, err);
    /* Version 1 kept its number in a table, which a dump of the schema alone leaves empty. */
    *version = rows ? rows_int(rows, 0, 0, 1) : 0;
    *usable_from = rows ? rows_int(rows, 0, 1, 0) : 0;
    return rows_free(rows) || err->kind == ERROR_SCHEMA;
}

bool schema_check(struct db *db, struct error *err)
{
    int64_t version;
    int64_t usable_from;
    if (!read_version(db, &version, &usable_from, err))
        return false;
    if (version == 0)
        return error_set(err, ERROR_SCHEMA, "this database has no outbox schema; run 'outbox-relay migrate'");
    if (version < SCHEMA_VERSION)
        return error_set(err, ERROR_SCHEMA,
                         "the schema is at version %" PRId64 " and this program needs %d; run 'outbox-relay migrate'",
                         version, SCHEMA_VERSION);
    if (usable_from > SCHEMA_VERSION)
        return error_set(err, ERROR_SCHEMA,
                         "the schema is at version %" PRId64 ", too new for this program, which knows %d; "
                         "upgrade outbox-relay",
                         version, SCHEMA_VERSION);

    int64_t revision;
    if (!db_call_int(db, "SELECT (outbox.installed() -> 'revision')::bigint", NULL, &revision, err))
        return false;
    return version > SCHEMA_VERSION || revision >= SCHEMA_REVISION ||
           error_set(err, ERROR_SCHEMA,
                     "the schema's functions are older than this program; run 'outbox-relay migrate'");
}

bool schema_migrate(struct db *db, int64_t *before, int64_t *after, struct error *err)
{
    /* Looking first spares the server's log an error on every new installation. */
    bool installed = false;
    int64_t usable_from;
    *before = 0;
    return db_call_bool(db, "SELECT pg_catalog.to_regproc('outbox.schema_version') IS NOT NULL", NULL, &installed,
                        err) &&
           (!installed || read_version(db, before, &usable_from, err)) &&
           rows_free(db_call(db, SCHEMA_SCRIPT, NULL, err)) && read_version(db, after, &usable_from, err);
}
