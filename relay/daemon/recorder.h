/* The part of the pump that empties the window: it writes outcomes to the database, in batches. */
#pragma once

#include "daemon/term.h"

struct recorder *recorder_new(struct term *term);
void recorder_free(struct recorder *recorder);

/* Records a batch of each outcome that is due. `set_aside` tells that events went to waiting or review. */
bool recorder_step(struct recorder *recorder, bool *set_aside, struct error *err);

/* When the next step has something to do, or NEVER. */
int64_t recorder_due_at_ms(struct recorder *recorder);

/* Records all that is left, at the end of a term. */
bool recorder_flush(struct recorder *recorder, struct error *err);
