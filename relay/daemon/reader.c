#include "daemon/reader.h"

#include <poll.h>
#include <stdlib.h>
#include <sys/param.h>

#include "base/clock.h"
#include "base/memory.h"
#include "daemon/sweeper.h"
#include "db/bell.h"

enum {
    BATCH_BYTES = 4 << 20,
    SLOW_POLL_MS = 1000,  /* runs even while the bell is armed */
    BUSY_NAP_MS = 2,      /* under steady traffic, polling is cheaper for writers than ringing */
    LIST_WRITERS_MS = 50, /* between two looks at pg_locks */
};

struct reader {
    struct term *term;
    struct bell *bell;
    bool has_room;
    bool woken;
    int64_t nap_ms;
    int64_t read_at_ms;
    int64_t list_writers_at_ms;
    int64_t quickest_read_ms;
    struct sweeper sweeper;
    struct batch batch;
};

struct reader *reader_new(struct term *term)
{
    const struct settings *settings = term->relay->settings;
    struct reader *reader = xcalloc(1, sizeof *reader);
    reader->term = term;
    reader->bell = bell_new(&settings->database, settings->wake == WAKE_LISTEN);
    reader->nap_ms = 1;
    reader->quickest_read_ms = NEVER;
    reader->sweeper = sweeper_begin();
    return reader;
}

void reader_free(struct reader *reader)
{
    bell_free(reader->bell);
    free(reader);
}

static bool find_room(struct term *term, struct load *limit)
{
    pthread_mutex_lock(&term->lock);
    const struct load room = window_room(term->window);
    const bool nearly_full = window_is_nearly_full(term->window);
    pthread_mutex_unlock(&term->lock);
    *limit = (struct load){MIN(room.events, STORE_MAX_BATCH), MIN(room.bytes, BATCH_BYTES)};
    return !nearly_full;
}

static bool read_batch(struct reader *reader, struct load limit, struct error *err)
{
    struct term *term = reader->term;
    struct batch *batch = &reader->batch;
    const int64_t started_ms = clock_now_ms();
    if (!store_fetch(&term->store, term->cursor, limit, term->any_lines, batch, err))
        return false;
    const int64_t took_ms = clock_now_ms() - started_ms;
    reader->quickest_read_ms = MIN(reader->quickest_read_ms, took_ms);

    pthread_mutex_lock(&term->lock);
    for (size_t i = 0; i < batch->count; i++)
        window_admit(term->window, batch->events[i], batch->first_aside_ids[i]);
    pthread_mutex_unlock(&term->lock);
    if (batch->count > 0)
        waker_wake(&term->publisher_waker);
    cursor_advance(term->cursor, batch->ids, batch->count, batch->complete);

    if (!cursor_has_gaps(term->cursor) || clock_now_ms() < reader->list_writers_at_ms)
        return true;
    reader->list_writers_at_ms = clock_now_ms() + LIST_WRITERS_MS;
    return store_list_writers(&term->store, term->cursor, err);
}

/* Returns the wait before the next read. The relay may sleep long only after a read that found nothing and
 * began with the bell already armed. */
static int64_t choose_wait_ms(struct reader *reader)
{
    const struct batch *batch = &reader->batch;
    if (batch->count > 0)
        reader->nap_ms = 1;
    if (!batch->complete || batch->count > 1) {
        bell_disarm(reader->bell);
        return batch->complete ? BUSY_NAP_MS : 0;
    }
    if (bell_is_armed(reader->bell))
        return batch->count == 0 ? SLOW_POLL_MS : 0;
    if (bell_arm(reader->bell)) {
        reader->nap_ms = 1;
        return 0;
    }
    const int64_t wait_ms = reader->nap_ms;
    reader->nap_ms = MIN(2 * wait_ms, reader->term->relay->settings->poll_interval_ms);
    return wait_ms;
}

static bool sweep(struct reader *reader, struct error *err)
{
    struct term *term = reader->term;
    bool found_stray;
    if (!sweeper_step(&reader->sweeper, term, reader->quickest_read_ms, &found_stray, err))
        return false;
    if (found_stray) {
        cursor_free(term->cursor);
        term->cursor = cursor_new(CURSOR_FEW_GAPS);
        reader_hurry(reader);
    }
    return true;
}

static void tend_bell(struct reader *reader)
{
    const bool was_armed = bell_is_armed(reader->bell);
    bell_tend(reader->bell);
    if (was_armed && !bell_is_armed(reader->bell))
        reader_hurry(reader);
}

bool reader_step(struct reader *reader, bool *active, struct error *err)
{
    struct load limit;
    *active = false;
    if (!find_room(reader->term, &limit)) {
        reader_rest(reader);
        return true;
    }
    reader->has_room = true;
    if (clock_now_ms() >= reader->read_at_ms) {
        if (!read_batch(reader, limit, err))
            return false;
        *active = reader->woken || reader->batch.count > 0;
        reader->woken = false;
        reader->read_at_ms = choose_wait_ms(reader) + clock_now_ms();
    }
    tend_bell(reader);
    return sweep(reader, err);
}

void reader_hurry(struct reader *reader)
{
    reader->read_at_ms = 0;
}

void reader_rest(struct reader *reader)
{
    reader->has_room = false;
    bell_disarm(reader->bell);
    bell_tend(reader->bell);
    reader_hurry(reader);
}

void reader_sleep(struct reader *reader, int64_t deadline_ms)
{
    deadline_ms = MIN(deadline_ms, clock_now_ms() + BELL_TEND_MS);
    if (reader->has_room)
        deadline_ms = MIN(deadline_ms, MIN(reader->read_at_ms, reader->sweeper.due_at_ms));
    if (!waker_sleep_on(&reader->term->relay->pump_waker, bell_socket(reader->bell), POLLIN, deadline_ms))
        return;
    bell_check(reader->bell);
    if (!bell_is_armed(reader->bell)) {
        reader->woken = true;
        reader_hurry(reader);
    }
}
