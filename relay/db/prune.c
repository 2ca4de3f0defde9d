#include "db/prune.h"

bool prune_batch(struct db *db, enum prunable what, int64_t keep_ms, int64_t *position, struct error *err)
{
    static const char *const STATEMENTS[] = {
        [PRUNE_HISTORY] = "SELECT outbox.prune_history($1, $2)",
        [PRUNE_IDEMPOTENCY_KEYS] = "SELECT outbox.prune_idempotency_keys($1, $2)",
        [PRUNE_AUDIT] = "SELECT outbox.prune_audit($1, $2)",
        [PRUNE_INBOX] = "SELECT inbox.prune($1, $2)",
    };
    struct params params = {0};
    params_int(&params, keep_ms);
    /* As a timestamp, PRUNE_REST is -infinity; and db_call_int returns it for NULL. */
    params_timestamp(&params, *position);
    return db_call_int(db, STATEMENTS[what], &params, position, err);
}

bool prune_tidy(struct db *db, struct error *err)
{
    return rows_free(db_call(db, "SELECT outbox.tidy()", NULL, err));
}
