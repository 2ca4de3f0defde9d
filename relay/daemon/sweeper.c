#include "daemon/sweeper.h"

#include <stdlib.h>
#include <sys/param.h>

#include "base/clock.h"
#include "base/log.h"

enum { ROUND_MS = 5000, SLOW_MS = 2, LEAST_SPAN = 4096, REST_RATIO = 100 };

struct sweeper sweeper_begin(void)
{
    return (struct sweeper){.due_at_ms = clock_now_ms() + ROUND_MS, .top = INT64_MAX, .span = LEAST_SPAN};
}

static bool look_for_stray(struct term *term, struct id_range slice, bool *found, struct error *err)
{
    pthread_mutex_lock(&term->lock);
    const size_t known = window_count(term->window);
    pthread_mutex_unlock(&term->lock);

    struct id_list there;
    if (!store_ids_between(&term->store, slice, known + 1, &there, err))
        return false;
    size_t i = 0;
    pthread_mutex_lock(&term->lock);
    while (i < there.count &&
           (window_contains(term->window, there.ids[i]) || cursor_will_read(term->cursor, there.ids[i])))
        i++;
    pthread_mutex_unlock(&term->lock);

    *found = i < there.count;
    if (*found)
        log_warn("event_found_behind_cursor", LOG_INT("id", there.ids[i]));
    free(there.ids);
    return true;
}

bool sweeper_step(struct sweeper *sweeper, struct term *term, int64_t round_trip_ms, bool *found_stray,
                  struct error *err)
{
    const int64_t started_ms = clock_now_ms();
    *found_stray = false;
    if (started_ms < sweeper->due_at_ms)
        return true;

    struct id_range slice = {.last = MIN(sweeper->top, cursor_highest_seen(term->cursor))};
    /* The sequence starts at 1, so there are no dead rows to slice below that. */
    if (__builtin_sub_overflow(slice.last, sweeper->span, &slice.first) || slice.first <= 1)
        slice.first = INT64_MIN;
    if (!look_for_stray(term, slice, found_stray, err))
        return false;

    const int64_t cost_ms = clock_now_ms() - started_ms - round_trip_ms;
    const bool slow = cost_ms >= SLOW_MS;
    sweeper->was_slow |= slow;
    if (slice.first == INT64_MIN) {
        const bool was_slow = sweeper->was_slow;
        *sweeper = sweeper_begin();
        sweeper->span = was_slow ? LEAST_SPAN : UINT64_MAX;
    } else {
        sweeper->top = slice.first - 1;
        sweeper->span = slow ? MAX(sweeper->span / 2, LEAST_SPAN) : 2 * MIN(sweeper->span, UINT64_MAX / 2);
        sweeper->due_at_ms = clock_now_ms() + MIN(REST_RATIO * cost_ms, ROUND_MS);
    }
    return true;
}
