/* The part of the pump that brings events back from outbox.waiting: retries and scheduled events when they
 * fall due, and followers when their key moves again. It also learns of pauses. */
#pragma once

#include "daemon/term.h"

struct scheduler {
    struct term *term;
    struct outlook outlook;
    int64_t look_at_ms;
    int64_t release_at_ms;
    int64_t busy_until_ms;
};

/* `released` tells that the cursor has more to read. */
bool scheduler_step(struct scheduler *scheduler, bool *released, struct error *err);

/* Something may have been added to waiting. */
void scheduler_look_soon(struct scheduler *scheduler);

/* When the next step has something to do. */
int64_t scheduler_due_at_ms(const struct scheduler *scheduler);
