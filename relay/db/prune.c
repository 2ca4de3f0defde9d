#include "db/prune.h"

/* A chore gives the time at which its next batch starts, or NULL when it is done. */
#define CHORE(call)                                                                                     \
    "SELECT " call " FROM (VALUES ($1::timestamptz, $2::bigint, $3::bigint, $4::bigint, $5::bigint, "   \
    "$6::bigint, $7::bigint)) AS keep (start_at, history_ms, history_bytes, idempotency_ms, audit_ms, " \
    "inbox_ms, inbox_payloads_ms)"
#define WHILE(call) CHORE("CASE WHEN " call " THEN now() END")

static const char *const CHORES[] = {
    WHILE("outbox.tidy() IS NULL"),
    CHORE("outbox.prune_history(history_ms, start_at)"),
    CHORE("outbox.prune_history_v1(history_ms, start_at)"),
    WHILE("outbox.turn_ring(history_ms, nullif(history_bytes, 0))"),
    CHORE("outbox.prune_idempotency_keys(idempotency_ms, start_at)"),
    CHORE("outbox.prune_audit(audit_ms, start_at)"),
    WHILE("inbox.prune(inbox_ms, inbox_payloads_ms, history_ms)"),
    WHILE("outbox.prune_originals()"),
};
_Static_assert(COUNT_OF(CHORES) == PRUNE_CHORES, "correct PRUNE_CHORES");

bool prune_batch(struct db *db, size_t chore, const struct retention *keep, int64_t *position, struct error *err)
{
    const int64_t limits[] = {keep->history_ms, keep->history_bytes, keep->idempotency_ms,
                              keep->audit_ms,   keep->inbox_ms,      keep->inbox_payloads_ms};
    struct params params = {0};
    /* As a timestamp, PRUNE_REST is -infinity; and db_call_int returns it for NULL. */
    params_timestamp(&params, *position);
    for (size_t i = 0; i < COUNT_OF(limits); i++)
        params_int(&params, limits[i]);
    return db_call_int(db, CHORES[chore], &params, position, err);
}
