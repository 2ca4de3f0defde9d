#include "ops/adopt.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"

json_t *adopt_preset(const char *name, struct error *err)
{
    if (strcmp(name, "debezium") != 0) {
        error_set(err, ERROR_USAGE, "there is no preset '%s'; there is 'debezium'", name);
        return NULL;
    }
    /* In Kafka, keys are ordered within a topic; here, order 17 must not wait for customer 17. */
    return json_pack("{ss ss ss ss ss ss}", "message_id", "id", "routing_key", "'outbox.event.' || aggregatetype",
                     "ordering_key", "aggregatetype || '/' || aggregateid", "type", "type", "payload", "payload",
                     "headers", "jsonb_build_object('id', id, 'aggregateid', aggregateid)");
}

/* By the user's search path, which the connection has otherwise put aside. An exact name needs no quotes. */
static bool add_table(struct db *db, const char *name, struct params *params, struct error *err)
{
    struct params lookup = {0};
    params_text(&lookup, name);
    int64_t oid;
    if (!db_call_int(db,
                     "SELECT CASE WHEN set_config('search_path', reset_val, true) IS NOT NULL "
                     "       THEN coalesce(to_regclass(quote_ident($1)), to_regclass($1))::oid::bigint END "
                     "FROM pg_settings WHERE name = 'search_path'",
                     &lookup, &oid, err))
        return false;
    if (oid == INT64_MIN)
        return error_set(err, ERROR_INPUT, "there is no table %s", name);
    params_int(params, oid);
    return true;
}

char *adopt_script(struct db *db, const struct adoption *adoption, struct error *err)
{
    struct params params = {0};
    if (!add_table(db, adoption->table, &params, err))
        return NULL;
    char *mapping = must(json_dumps(adoption->mapping, 0));
    params_text(&params, mapping);
    free(mapping);
    params_text(&params, adoption->unsent);
    params_text(&params, adoption->order_by);
    params_text(&params, adoption->afterwards);
    return db_call_json(db, "SELECT outbox.adopt_script($1::bigint::oid, $2::text::jsonb, $3, $4, $5)", &params, err);
}

char *adopt_undo_script(struct db *db, const char *table, struct error *err)
{
    struct params params = {0};
    return add_table(db, table, &params, err)
               ? db_call_json(db, "SELECT outbox.disown_script($1::bigint::oid)", &params, err)
               : NULL;
}

bool adopt_run(struct db *db, const char *script, int64_t *taken_over, struct error *err)
{
    struct params params = {0};
    params_text(&params, script);
    return db_call_int(
        db, "SELECT nullif(current_setting('outbox.taken_over', true), '')::bigint FROM outbox.run_script($1)", &params,
        taken_over, err);
}
