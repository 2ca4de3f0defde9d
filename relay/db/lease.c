#include "db/lease.h"

#include "base/clock.h"
#include "base/version.h"
#include "db/schema.h"

enum { EVICTION_PATIENCE_MS = 2000, EVICTION_PAUSE_MS = 10 };

bool lease_heartbeat(struct db *db, const struct heartbeat *heartbeat, bool *leading, struct error *err)
{
    struct params params = {0};
    params_text(&params, heartbeat->relay_id);
    db_params_label(db, &params, heartbeat->relay_name);
    params_text(&params, RELAY_VERSION);
    db_params_label(db, &params, heartbeat->vhost);
    params_bool(&params, db_is_pooled(db));
    params_bool(&params, heartbeat->is_new_session);
    params_text(&params, heartbeat->broker_state);
    db_params_label(db, &params, heartbeat->broker_detail);
    params_bool(&params, heartbeat->is_leading);
    params_int(&params, schema_known_version());
    return db_call_bool(db, "SELECT outbox.heartbeat($1, $2, $3, $4, $5, $6, $7, $8, $9, $10)", &params, leading, err);
}

bool lease_resign(struct db *db, const char *relay_id, struct error *err)
{
    struct params params = {0};
    params_text(&params, relay_id);
    return rows_free(db_call(db, "SELECT outbox.resign($1)", &params, err));
}

bool lease_begin_term(struct db *db, const char *relay_id, int64_t *epoch, struct error *err)
{
    struct params params = {0};
    params_text(&params, relay_id);
    if (!db_call_int(db, "SELECT outbox.begin_term($1)", &params, epoch, err))
        return false;

    const int64_t deadline_ms = clock_now_ms() + EVICTION_PATIENCE_MS;
    for (bool clear = false; db_call_bool(db, "SELECT outbox.evict_former_terms()", NULL, &clear, err);) {
        if (clear)
            return true;
        if (clock_now_ms() > deadline_ms)
            return error_set(err, ERROR_BUSY, "a former leader's session still holds its locks");
        clock_sleep_ms(EVICTION_PAUSE_MS);
    }
    return false;
}
