#include <inttypes.h>
#include <stdio.h>

#include "base/clock.h"
#include "base/units.h"
#include "cli/command.h"
#include "cli/output.h"
#include "db/schema.h"

/* Between tries, so that the application has its tables most of the time. */
enum { PAUSE_MS = 500, DEFAULT_WAIT_MS = 300000 };

static bool migrate_patiently(struct db *db, int64_t wait_ms, int64_t *before, int64_t *after, struct error *err)
{
    const int64_t deadline_ms = clock_now_ms() + wait_ms;
    for (int tries = 0; !schema_migrate(db, before, after, err); tries++) {
        if (err->kind != ERROR_BUSY)
            return false;
        if (clock_now_ms() >= deadline_ms)
            return error_set(err, ERROR_BUSY,
                             "open transactions kept the outbox tables locked for %s, and nothing was changed; "
                             "look for them in pg_stat_activity, and run migrate again",
                             units_duration(wait_ms).text);
        if (tries == 0)
            (void)fputs("Waiting for transactions that use the outbox tables.\n", stderr);
        clock_sleep_ms(PAUSE_MS);
    }
    return true;
}

static bool migrate(struct invocation *call, struct error *err)
{
    if (call->arguments.option[OPTION_PRINT]) {
        if (call->json)
            output_json(json_pack("{ss}", "sql", SCHEMA_SCRIPT));
        else
            (void)fputs(SCHEMA_SCRIPT, stdout);
        return true;
    }

    int64_t wait_ms = DEFAULT_WAIT_MS;
    int64_t before;
    int64_t after;
    if (!option_duration(&call->arguments, OPTION_WAIT, &wait_ms, err) || !invocation_load_settings(call, err) ||
        !(call->db = db_open(&call->settings->database, "migrate", 0, err)) ||
        !migrate_patiently(call->db, wait_ms, &before, &after, err) || !schema_check(call->db, err))
        return false;

    if (call->json)
        output_json(json_pack("{sIsI}", "from_version", (json_int_t)before, "version", (json_int_t)after));
    else if (before == 0)
        printf("Installed the outbox schema, version %" PRId64 ".\n", after);
    else if (before < after)
        printf("Upgraded the outbox schema from version %" PRId64 " to %" PRId64 ".\n", before, after);
    else
        printf("The outbox schema is up to date, at version %" PRId64 ".\n", after);
    return true;
}

const struct command MIGRATE = {
    .path = "migrate",
    .summary = "Install or upgrade the schema",
    .details = "Run it as the owner of the database. It is safe to repeat, and to run beside the application and\n"
               "a relay: it waits only briefly for a lock, and then tries again.",
    .examples = "OUTBOX_DATABASE_URL=postgresql://owner@localhost/shop outbox-relay migrate\n"
                "outbox-relay migrate --print > V42__outbox.sql",
    .options = WITH(PRINT) | WITH(WAIT) | WITH(JSON),
    .run = migrate,
};
