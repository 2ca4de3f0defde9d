#include "daemon/janitor.h"

#include <sys/param.h>

#include "base/clock.h"
#include "daemon/outage.h"
#include "daemon/relay.h"
#include "db/prune.h"

enum { SHORTEST_ROUND_MS = 1000, LONGEST_ROUND_MS = 30000 };

static bool prune(struct relay *relay, struct db *db, enum prunable what, int64_t keep_ms, struct error *err)
{
    int64_t position = PRUNE_REST;
    do {
        const int64_t started_ms = clock_now_ms();
        if (!prune_batch(db, what, keep_ms, &position, err))
            return false;
        /* Resting as long as a batch took leaves the database to the application, and still outruns it. */
        waker_sleep(&relay->janitor_waker, 2 * clock_now_ms() - started_ms);
    } while (position != PRUNE_REST && !relay->stopping && relay_is_leading(relay));
    return true;
}

/* A duplicate can come from a replay of the oldest history, that then fails until its last retry. */
static int64_t inbox_keep_ms(const struct settings *settings)
{
    const int64_t horizon_ms = settings->history_keep_ms + backoff_horizon_ms(&settings->retry);
    return MAX(settings->inbox_keep_ms, horizon_ms);
}

static bool do_round(struct relay *relay, struct error *err)
{
    const struct settings *settings = relay->settings;
    struct db *db = db_open(&settings->database, "janitor", settings->database.timeout_ms, err);
    const bool ok = db && prune_tidy(db, err) && prune(relay, db, PRUNE_HISTORY, settings->history_keep_ms, err) &&
                    prune(relay, db, PRUNE_IDEMPOTENCY_KEYS, settings->idempotency_keep_ms, err) &&
                    prune(relay, db, PRUNE_AUDIT, settings->audit_keep_ms, err) &&
                    prune(relay, db, PRUNE_INBOX, inbox_keep_ms(settings), err);
    db_close(db);
    return ok;
}

void *janitor_run(void *relay_pointer)
{
    struct relay *relay = relay_pointer;
    const int64_t keep_ms = MIN(relay->settings->history_keep_ms, relay->settings->idempotency_keep_ms);
    const int64_t round_ms = MIN(MAX(keep_ms / 10, SHORTEST_ROUND_MS), LONGEST_ROUND_MS);
    struct outage outage = {0};
    while (!relay->stopping) {
        struct error err;
        if (relay_is_leading(relay) && !do_round(relay, &err))
            outage_note(&outage, "pruning_failed", &err);
        if (!relay->stopping)
            waker_sleep(&relay->janitor_waker, clock_now_ms() + round_ms);
    }
    return NULL;
}
