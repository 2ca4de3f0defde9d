#include "ops/flow.h"

bool flow_set_paused(struct db *db, bool paused, const char *exchange, const struct author *author, bool *changed,
                     struct error *err)
{
    struct params params = {0};
    params_text(&params, exchange);
    author_add(author, &params);
    return db_call_bool(db, paused ? "SELECT outbox.pause($1, $2, $3)" : "SELECT outbox.resume($1, $2, $3)", &params,
                        changed, err);
}

char *flow_pauses(struct db *db, struct error *err)
{
    return db_call_json(db,
                        "SELECT coalesce(json_agg(item), '[]') FROM ("
                        "  SELECT exchange, since, held_by, note FROM outbox.hold "
                        "  WHERE reason = 'paused' AND NOT lifted ORDER BY id) item",
                        NULL, err);
}

bool replay_count(struct db *db, const struct filter *filter, int64_t limit, int64_t *count, struct error *err)
{
    struct params params = {0};
    filter_for_history(filter, &params);
    params_int(&params, limit);
    return db_call_int(db, "SELECT least(count(*), $7) FROM outbox.history_find($1, $2, $3, $4, $5, $6)", &params,
                       count, err);
}

bool replay_batch(struct db *db, const struct filter *filter, bool new_ids, const struct author *author, size_t max,
                  struct replay_position *position, size_t *replayed, struct error *err)
{
    struct params params = {0};
    filter_for_history(filter, &params);
    params_bool(&params, new_ids);
    author_add(author, &params);
    params_int(&params, (int64_t)max);
    if (position->started)
        params_timestamp(&params, position->settled_at);
    else
        params_text(&params, NULL);
    params_int(&params, position->id);

    struct pg_result *rows = db_call(
        db, "SELECT replayed, last_at, last_id FROM outbox.replay($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12)",
        &params, err);
    if (rows) {
        *replayed = (size_t)rows_int(rows, 0, 0, 0);
        *position = (struct replay_position){true, rows_int(rows, 0, 1, 0), rows_int(rows, 0, 2, 0)};
    }
    return rows_free(rows);
}
