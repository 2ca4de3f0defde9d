#include <inttypes.h>
#include <stdio.h>

#include "cli/output.h"
#include "cli/patience.h"
#include "db/schema.h"

static bool migrate(struct invocation *call, struct error *err)
{
    if (call->arguments.option[OPTION_PRINT]) {
        if (call->json)
            output_json(json_pack("{ss}", "sql", SCHEMA_SCRIPT));
        else
            (void)fputs(SCHEMA_SCRIPT, stdout);
        return true;
    }

    struct patience patience;
    int64_t before;
    int64_t after;
    if (!patience_begin(&patience, call, err) || !invocation_load_settings(call, err) ||
        !(call->db = db_open(&call->settings->database, "migrate", 0, err)))
        return false;
    db_cancel_when_killed(call->db);
    while (!schema_migrate(call->db, &before, &after, err)) {
        if (!patience_holds(&patience, "the outbox tables", err))
            return false;
    }
    if (!schema_check(call->db, err))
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
