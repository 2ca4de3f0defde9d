#include "db/bell.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/memory.h"

enum { CALL_TIMEOUT_MS = 2000, KEEP_ALIVE_MS = 2000, RECONNECT_MS = 1000, RETRY_MS = 30000 };

struct bell {
    const struct database_settings *settings;
    struct db *db;
    bool armed;
    int64_t tend_at_ms;
};

struct bell *bell_new(const struct database_settings *settings, bool wanted)
{
    struct bell *bell = xcalloc(1, sizeof *bell);
    bell->settings = settings;
    bell->tend_at_ms = wanted ? 0 : NEVER;
    return bell;
}

void bell_free(struct bell *bell)
{
    db_close(bell->db);
    free(bell);
}

static void hang_up(struct bell *bell, const char *reason, int64_t retry_at_ms)
{
    log_info("polling", LOG_STR("reason", reason));
    db_close(bell->db);
    bell->db = NULL;
    bell->armed = false;
    bell->tend_at_ms = retry_at_ms;
}

static void note_call(struct bell *bell, bool ok, const struct error *err)
{
    if (ok)
        bell->tend_at_ms = clock_now_ms() + KEEP_ALIVE_MS;
    else
        hang_up(bell, err->message, clock_now_ms() + RECONNECT_MS);
}

static void start_listening(struct bell *bell)
{
    struct error err;
    bool listening = false;
    bell->db = db_open(bell->settings, "bell", CALL_TIMEOUT_MS, &err);
    if (bell->db && db_is_pooled(bell->db)) {
        hang_up(bell, "the connection goes through a pooler", NEVER);
    } else if (!bell->db || !db_call_bool(bell->db, "SELECT outbox.listen()", NULL, &listening, &err)) {
        /* Connecting holds up publishing, so it is not tried again at once. */
        hang_up(bell, err.message, clock_now_ms() + RETRY_MS);
    } else if (!listening) {
        hang_up(bell, "max_prepared_transactions is above 0, and NOTIFY would make PREPARE fail", NEVER);
    } else {
        note_call(bell, true, &err);
        log_info("listening");
    }
}

/* The relay has an event to read, so it does not wait for the answer. */
static void unlock(struct bell *bell)
{
    struct error err;
    bell->armed = false;
    note_call(bell, db_send(bell->db, "SELECT pg_catalog.pg_advisory_unlock_all()", NULL, &err), &err);
}

void bell_tend(struct bell *bell)
{
    if (clock_now_ms() < bell->tend_at_ms)
        return;
    if (bell->db)
        unlock(bell);
    else
        start_listening(bell);
}

bool bell_arm(struct bell *bell)
{
    struct error err;
    if (bell->db && !bell->armed) {
        /* What rang earlier is about to be read anyway. */
        bool stale;
        const bool ok = db_call_bool(bell->db, "SELECT outbox.arm_bell()", NULL, &bell->armed, &err) &&
                        db_take_notifications(bell->db, &stale, &err);
        note_call(bell, ok, &err);
    }
    return bell->armed;
}

void bell_disarm(struct bell *bell)
{
    if (bell->armed)
        unlock(bell);
}

bool bell_is_armed(const struct bell *bell)
{
    return bell->armed;
}

void bell_check(struct bell *bell)
{
    struct error err;
    bool rang = false;
    if (!db_take_notifications(bell->db, &rang, &err))
        note_call(bell, false, &err);
    else if (rang)
        unlock(bell);
}

int bell_socket(const struct bell *bell)
{
    return bell->armed ? db_socket(bell->db) : -1;
}
