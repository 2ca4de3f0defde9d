#include "daemon/scheduler.h"

#include <stdlib.h>
#include <sys/param.h>

#include "base/clock.h"

enum {
    IDLE_LOOK_MS = 1000,
    PAUSED_LOOK_MS = 250,
    SOON_MS = 50,
    BUSY_PAUSE_MS = 500,
    MAX_RELEASE = 1024,
    MAX_RELEASE_BYTES = 2 << 20,
    /* Less than a key may hold in the window, so that what is released is not parked again. */
    RELEASE_SHARE = 8,
};

static bool look(struct scheduler *scheduler, struct error *err)
{
    struct outlook *outlook = &scheduler->outlook;
    if (!store_outlook(&scheduler->term->store, outlook, err))
        return false;
    const int64_t now_ms = clock_now_ms();
    scheduler->term->any_lines = outlook->any_lines;
    scheduler->look_at_ms = now_ms + (outlook->all_paused ? PAUSED_LOOK_MS : IDLE_LOOK_MS);
    scheduler->release_at_ms = outlook->next_due_in_ms == NEVER ? NEVER : now_ms + outlook->next_due_in_ms;
    return true;
}

/* What is released is read first, so it gets at most half of the next read. New events get the rest. */
static struct load release_limit(const struct scheduler *scheduler)
{
    struct term *term = scheduler->term;
    const struct settings *settings = term->relay->settings;
    pthread_mutex_lock(&term->lock);
    const struct load room = window_room(term->window);
    pthread_mutex_unlock(&term->lock);

    const size_t events = MIN(room.events / 2, (size_t)settings->window_events / RELEASE_SHARE);
    const size_t bytes = MIN(room.bytes / 2, (size_t)settings->window_bytes / RELEASE_SHARE);
    return (struct load){.events = MAX(MIN(events, MAX_RELEASE), 1), .bytes = MIN(bytes, MAX_RELEASE_BYTES)};
}

/* It must ask for no more room than the reader does, or a backlog would always take that room first. */
static int64_t release_at_ms(const struct scheduler *scheduler)
{
    struct term *term = scheduler->term;
    pthread_mutex_lock(&term->lock);
    const bool nearly_full = window_is_nearly_full(term->window);
    const bool keys_finished = window_has_finished_keys(term->window);
    pthread_mutex_unlock(&term->lock);

    if (!term->connected || scheduler->outlook.all_paused || nearly_full)
        return NEVER;
    return MAX(keys_finished ? 0 : scheduler->release_at_ms, scheduler->busy_until_ms);
}

static bool release(struct scheduler *scheduler, bool *released, struct error *err)
{
    struct term *term = scheduler->term;
    char *keys[2 * MAX_RELEASE];
    pthread_mutex_lock(&term->lock);
    size_t key_count = window_take_finished_keys(term->window, keys, COUNT_OF(keys));
    pthread_mutex_unlock(&term->lock);

    struct id_list list = {0};
    const bool ok = store_release(&term->store, keys, key_count, release_limit(scheduler), &list, err);
    /* If it failed, their followers fall due by themselves a few seconds later. */
    const bool had_keys = key_count > 0;
    while (key_count > 0)
        free(keys[--key_count]);
    if (!ok) {
        scheduler->busy_until_ms = clock_now_ms() + BUSY_PAUSE_MS;
        return err->kind == ERROR_BUSY;
    }

    cursor_revisit(term->cursor, list.ids, list.count);
    free(list.ids);
    *released = list.count > 0;
    if (!look(scheduler, err))
        return false;
    /* What is due may be locked by a transaction that cancels it. Do not spin on it. */
    if (!*released && !had_keys)
        scheduler->release_at_ms = MAX(scheduler->release_at_ms, clock_now_ms() + SOON_MS);
    return true;
}

bool scheduler_step(struct scheduler *scheduler, bool *released, struct error *err)
{
    *released = false;
    if (clock_now_ms() >= scheduler->look_at_ms && !look(scheduler, err))
        return false;
    return clock_now_ms() < release_at_ms(scheduler) || release(scheduler, released, err);
}

void scheduler_look_soon(struct scheduler *scheduler)
{
    scheduler->look_at_ms = MIN(scheduler->look_at_ms, clock_now_ms() + SOON_MS);
}

int64_t scheduler_due_at_ms(const struct scheduler *scheduler)
{
    const int64_t release_ms = release_at_ms(scheduler);
    return MIN(scheduler->look_at_ms, release_ms);
}
