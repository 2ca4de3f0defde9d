#include "daemon/janitor.h"

#include <sys/param.h>

#include "base/clock.h"
#include "daemon/outage.h"
#include "daemon/relay.h"
#include "db/prune.h"

enum {
    SHORTEST_ROUND_MS = 1000,
    LONGEST_ROUND_MS = 30000,
    SIZE_ROUND_MS = 3000, /* history can outgrow its size at any time */
    ROUNDS_PER_KEEP = 100 /* outbox.turn_ring leaves room for three rounds in 3% of history.keep */
};

static struct retention retention_of(const struct settings *settings)
{
    /* A duplicate can come from a replay of the oldest history, that then fails until its last retry. */
    const int64_t horizon_ms = settings->history_keep_ms + backoff_horizon_ms(&settings->retry);
    return (struct retention){.history_ms = settings->history_keep_ms,
                              .history_bytes = settings->history_max_bytes,
                              .idempotency_ms = settings->idempotency_keep_ms,
                              .audit_ms = settings->audit_keep_ms,
                              .inbox_ms = MAX(settings->inbox_keep_ms, horizon_ms),
                              .inbox_payloads_ms = settings->inbox_keep_payloads_ms};
}

static int64_t round_ms(const struct retention *keep)
{
    int64_t shortest_ms = MIN(keep->history_ms, keep->idempotency_ms);
    if (keep->inbox_payloads_ms)
        shortest_ms = MIN(shortest_ms, keep->inbox_payloads_ms);
    const int64_t longest_ms = keep->history_bytes ? SIZE_ROUND_MS : LONGEST_ROUND_MS;
    return MIN(MAX(shortest_ms / ROUNDS_PER_KEEP, SHORTEST_ROUND_MS), longest_ms);
}

/* A chore that meets someone's lock waits for the next round, and keeps no other from its turn. */
static bool do_chore(struct relay *relay, struct db *db, size_t chore, const struct retention *keep, struct error *err)
{
    for (int64_t position = PRUNE_REST; !relay->stopping && relay_is_leading(relay);) {
        const int64_t started_ms = clock_now_ms();
        if (!prune_batch(db, chore, keep, &position, err))
            return err->kind == ERROR_BUSY;
        if (position == PRUNE_REST)
            break;
        /* Resting as long as a batch took leaves the database to the application, and still outruns it. */
        waker_sleep(&relay->janitor_waker, 2 * clock_now_ms() - started_ms);
    }
    return true;
}

static bool do_round(struct relay *relay, const struct retention *keep, struct error *err)
{
    const struct database_settings *database = &relay->settings->database;
    struct db *db = db_open(database, "janitor", database->timeout_ms, err);
    bool ok = db != NULL;
    for (size_t chore = 0; ok && chore < PRUNE_CHORES; chore++)
        ok = do_chore(relay, db, chore, keep, err);
    db_close(db);
    return ok;
}

void *janitor_run(void *relay_pointer)
{
    struct relay *relay = relay_pointer;
    const struct retention keep = retention_of(relay->settings);
    struct outage outage = {0};
    while (!relay->stopping) {
        struct error err;
        if (relay_is_leading(relay) && !do_round(relay, &keep, &err))
            outage_note(&outage, "pruning_failed", &err);
        if (!relay->stopping)
            waker_sleep(&relay->janitor_waker, clock_now_ms() + round_ms(&keep));
    }
    return NULL;
}
