#include "daemon/pump.h"

#include <sys/param.h>

#include "base/clock.h"
#include "base/log.h"
#include "daemon/publisher.h"
#include "daemon/reader.h"
#include "daemon/recorder.h"
#include "daemon/scheduler.h"
#include "db/lease.h"

struct pump {
    struct term *term;
    struct recorder *recorder;
    struct reader *reader;
    struct scheduler scheduler;
};

static void drain(struct term *term)
{
    if (!term->draining) {
        term->draining = true;
        waker_wake(&term->publisher_waker);
    }
}

static bool take_turns(struct pump *pump, struct error *err)
{
    struct term *term = pump->term;
    bool set_aside;
    bool released;
    bool active = false;
    if (!recorder_step(pump->recorder, &set_aside, err))
        return false;
    if (term->draining) {
        reader_rest(pump->reader);
        reader_sleep(pump->reader, recorder_due_at_ms(pump->recorder));
        return true;
    }

    if (!scheduler_step(&pump->scheduler, &released, err))
        return false;
    if (released)
        reader_hurry(pump->reader);
    if (!term->connected || pump->scheduler.outlook.all_paused)
        reader_rest(pump->reader);
    else if (!reader_step(pump->reader, &active, err))
        return false;

    const int64_t record_at_ms = recorder_due_at_ms(pump->recorder);
    if (set_aside || active || record_at_ms != NEVER)
        scheduler_look_soon(&pump->scheduler);
    const int64_t schedule_at_ms = scheduler_due_at_ms(&pump->scheduler);
    reader_sleep(pump->reader, MIN(record_at_ms, schedule_at_ms));
    return true;
}

static bool pump_until_finished(struct pump *pump, struct error *err)
{
    struct term *term = pump->term;
    const struct outlook *outlook = &pump->scheduler.outlook;
    if (!store_outlook(&term->store, &pump->scheduler.outlook, err))
        return false;
    const int64_t known_recalls = outlook->recalls;

    while (!term->finished) {
        if (term->relay->stopping || !relay_is_leading(term->relay) || outlook->recalls != known_recalls)
            drain(term);
        if (!take_turns(pump, err) && err->kind != ERROR_BUSY)
            return false;
    }
    return recorder_flush(pump->recorder, err);
}

static bool lead(struct term *term, struct error *err)
{
    const struct relay *relay = term->relay;
    const struct database_settings *database = &relay->settings->database;
    term->store = (struct store){db_open(database, "pump", database->timeout_ms, err), 0, relay->name};
    bool ok = term->store.db && lease_begin_term(term->store.db, relay->id, &term->store.epoch, err);
    if (ok) {
        term->cursor = cursor_new(CURSOR_FEW_GAPS);
        struct pump pump = {term, recorder_new(term), reader_new(term), {.term = term}};
        ok = pump_until_finished(&pump, err);
        reader_free(pump.reader);
        recorder_free(pump.recorder);
        cursor_free(term->cursor);
    }
    db_close(term->store.db);
    return ok;
}

/* A standby's term begins too, and waits with its broker connection open. That shows whether it could take
 * over, and makes doing so quick. */
static bool run_term(struct relay *relay, struct legacy *legacy, struct error *err)
{
    const struct settings *settings = relay->settings;
    struct term term = {.relay = relay, .legacy = legacy, .lock = PTHREAD_MUTEX_INITIALIZER, .any_lines = true};
    term.window = window_new((struct load){(size_t)settings->window_events, (size_t)settings->window_bytes});
    waker_open(&term.publisher_waker);
    const pthread_t publisher = thread_start("publisher", publisher_run, &term);

    while (!relay->stopping && !term.finished && !relay_is_leading(relay))
        waker_sleep(&relay->pump_waker, NEVER);
    const bool ok = relay->stopping || term.finished || lead(&term, err);

    term.abandoned = true;
    term.draining = true;
    waker_wake(&term.publisher_waker);
    pthread_join(publisher, NULL);
    waker_close(&term.publisher_waker);
    window_free(term.window);
    if (ok && term.failed)
        *err = term.failure;
    return ok && !term.failed;
}

void *pump_run(void *relay_pointer)
{
    struct relay *relay = relay_pointer;
    struct legacy legacy = {0};
    struct outage outage = {0};
    while (!relay->stopping) {
        struct error err;
        if (run_term(relay, &legacy, &err))
            continue;
        const int64_t retry_at_ms = outage_note(&outage, "publishing_interrupted", &err);
        while (!relay->stopping && clock_now_ms() < retry_at_ms)
            waker_sleep(&relay->pump_waker, retry_at_ms);
    }
    return NULL;
}
