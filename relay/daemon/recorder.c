#include "daemon/recorder.h"

#include <stdlib.h>
#include <sys/param.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/units.h"

enum {
    LINGER_MS = 50,        /* settling holds nothing up, so it waits to make a batch */
    BUSY_PAUSE_MS = 500,   /* after an operator's transaction kept a move from getting its lock */
    LOGGED_PER_SECOND = 20 /* failures; outbox.attempt has all of them */
};

struct recorder {
    struct term *term;
    int64_t due_at_ms[OUTCOME_COUNT];
    int64_t logging_second;
    int logged;
    size_t unlogged;
    struct event *events[STORE_MAX_BATCH];
    int64_t delays_ms[STORE_MAX_BATCH];
};

struct recorder *recorder_new(struct term *term)
{
    struct recorder *recorder = xcalloc(1, sizeof *recorder);
    recorder->term = term;
    for (int outcome = 0; outcome < OUTCOME_COUNT; outcome++)
        recorder->due_at_ms[outcome] = NEVER;
    return recorder;
}

static void log_omissions(struct recorder *recorder)
{
    if (recorder->unlogged > 0)
        log_warn("more_attempts_failed", LOG_INT("count", recorder->unlogged));
    recorder->unlogged = 0;
}

void recorder_free(struct recorder *recorder)
{
    log_omissions(recorder);
    free(recorder);
}

static void log_failure(struct recorder *recorder, const struct event *event, int64_t delay_ms)
{
    if (recorder->logged++ >= LOGGED_PER_SECOND) {
        recorder->unlogged++;
        return;
    }
    const bool gave_up = delay_ms == BACKOFF_GIVE_UP;
    log_warn(gave_up ? "sent_to_review" : "attempt_failed", LOG_STR("message_id", event->text[EVENT_MESSAGE_ID]),
             LOG_INT("attempt", event->charged_attempts + 1), LOG_STR("cause", cause_name(event->cause)),
             LOG_STR("reason", event->reason), LOG_STR(gave_up ? NULL : "retry_in", units_duration(delay_ms).text));
}

static bool record_failures(struct recorder *recorder, size_t count, struct error *err)
{
    const struct retry_rules *rules = &recorder->term->relay->settings->retry;
    for (size_t i = 0; i < count; i++) {
        const struct event *event = recorder->events[i];
        const struct backoff *policy = backoff_for(rules, event->text[EVENT_EXCHANGE], event->text[EVENT_ROUTING_KEY]);
        recorder->delays_ms[i] = cause_is_final(event->cause)
                                     ? BACKOFF_GIVE_UP
                                     : backoff_delay_ms(policy, event->charged_attempts + 1, arc4random());
    }
    if (!store_fail(&recorder->term->store, recorder->events, recorder->delays_ms, count, err))
        return false;
    struct counters *counters = &recorder->term->relay->counters;
    for (size_t i = 0; i < count; i++) {
        counters->failed[recorder->events[i]->cause]++;
        counters->sent_to_review += recorder->delays_ms[i] == BACKOFF_GIVE_UP;
        log_failure(recorder, recorder->events[i], recorder->delays_ms[i]);
    }
    return true;
}

static bool settle(struct recorder *recorder, size_t count, enum outcome outcome, struct error *err)
{
    struct counters *counters = &recorder->term->relay->counters;
    if (!store_settle(&recorder->term->store, recorder->events, count, outcome, recorder->delays_ms, err))
        return false;
    if (outcome == OUTCOME_PUBLISHED)
        counters_add_published(counters, recorder->delays_ms, count);
    else
        counters->expired += (int64_t)count;
    return true;
}

static int by_id(const void *a, const void *b)
{
    const int64_t left = (*(struct event *const *)a)->id;
    const int64_t right = (*(struct event *const *)b)->id;
    return (left > right) - (left < right);
}

static bool sets_aside(enum outcome outcome)
{
    return outcome == OUTCOME_FAILED || outcome == OUTCOME_PARKED;
}

static bool record_batch(struct recorder *recorder, enum outcome outcome, struct error *err)
{
    struct term *term = recorder->term;
    pthread_mutex_lock(&term->lock);
    const size_t count = window_take_outcomes(term->window, outcome, recorder->events, STORE_MAX_BATCH);
    pthread_mutex_unlock(&term->lock);
    qsort(recorder->events, count, sizeof(struct event *), by_id);

    term->any_lines |= sets_aside(outcome);
    bool ok;
    if (outcome == OUTCOME_FAILED)
        ok = record_failures(recorder, count, err);
    else if (outcome == OUTCOME_PARKED)
        ok = store_park(&term->store, recorder->events, count, err);
    else
        ok = settle(recorder, count, outcome, err);

    pthread_mutex_lock(&term->lock);
    for (size_t i = 0; i < count; i++)
        (ok ? window_forget : window_put_back)(term->window, recorder->events[i]);
    pthread_mutex_unlock(&term->lock);
    return ok;
}

static struct load pending(const struct recorder *recorder, enum outcome outcome)
{
    pthread_mutex_lock(&recorder->term->lock);
    const struct load load = window_outcomes(recorder->term->window, outcome);
    pthread_mutex_unlock(&recorder->term->lock);
    return load;
}

static int64_t due_at_ms(struct recorder *recorder, enum outcome outcome)
{
    const struct settings *settings = recorder->term->relay->settings;
    const struct load load = pending(recorder, outcome);
    int64_t *due_at = &recorder->due_at_ms[outcome];
    if (load.events > 0 && *due_at == NEVER)
        *due_at = clock_now_ms() + (sets_aside(outcome) ? 0 : LINGER_MS);

    const bool is_batch = load.events > MIN((size_t)settings->window_events / 8, STORE_MAX_BATCH - 1) ||
                          load.bytes > (size_t)settings->window_bytes / 8;
    return is_batch && !sets_aside(outcome) ? 0 : *due_at;
}

int64_t recorder_due_at_ms(struct recorder *recorder)
{
    int64_t earliest = NEVER;
    for (enum outcome outcome = 0; outcome < OUTCOME_COUNT; outcome++) {
        const int64_t due = due_at_ms(recorder, outcome);
        earliest = MIN(earliest, due);
    }
    return earliest;
}

static bool report_stall(struct term *term, struct error *err)
{
    pthread_mutex_lock(&term->lock);
    const int64_t id = term->stalled_id;
    term->stalled_id = 0;
    pthread_mutex_unlock(&term->lock);
    return id == 0 || store_stall(&term->store, id, err);
}

bool recorder_step(struct recorder *recorder, bool *set_aside, struct error *err)
{
    if (recorder->logging_second != clock_now_ms() / 1000) {
        recorder->logging_second = clock_now_ms() / 1000;
        recorder->logged = 0;
        log_omissions(recorder);
    }

    *set_aside = false;
    for (enum outcome outcome = 0; outcome < OUTCOME_COUNT; outcome++) {
        if (due_at_ms(recorder, outcome) > clock_now_ms())
            continue;
        const bool ok = record_batch(recorder, outcome, err);
        if (!ok && err->kind != ERROR_BUSY)
            return false;
        recorder->due_at_ms[outcome] = ok ? NEVER : clock_now_ms() + BUSY_PAUSE_MS;
        *set_aside |= ok && sets_aside(outcome);
    }
    return report_stall(recorder->term, err);
}

bool recorder_flush(struct recorder *recorder, struct error *err)
{
    /* What was to be parked can stay where it is. */
    for (enum outcome outcome = 0; outcome < OUTCOME_PARKED; outcome++) {
        while (pending(recorder, outcome).events > 0) {
            /* Giving up on what was published would repeat it, so that waits for its locks. */
            if (!record_batch(recorder, outcome, err) && (err->kind != ERROR_BUSY || sets_aside(outcome)))
                return false;
        }
    }
    return report_stall(recorder->term, err);
}
