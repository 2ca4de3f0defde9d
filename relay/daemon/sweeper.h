/* The safety net. An event that is in the table, but neither in the window nor ahead of the cursor, got its id in a
 * way that the cursor does not expect: set by hand, or from a restarted sequence.
 *
 * A round looks at all the ids behind the cursor. While an old snapshot keeps their dead rows, that would hold up
 * the pump, so then it goes down from the cursor in slices. */
#pragma once

#include "daemon/term.h"

struct sweeper {
    int64_t due_at_ms;
    int64_t top;   /* of the next slice; INT64_MAX between rounds */
    uint64_t span; /* its ids, less one */
    bool was_slow; /* some slice of this round */
};

struct sweeper sweeper_begin(void);

/* Looks at a slice, if one is due. `round_trip_ms` is what the cheapest of calls takes. */
bool sweeper_step(struct sweeper *sweeper, struct term *term, int64_t round_trip_ms, bool *found_stray,
                  struct error *err);
