/* The part of the pump that fills the window, and decides when to look for more. */
#pragma once

#include "daemon/term.h"

struct reader *reader_new(struct term *term);
void reader_free(struct reader *reader);

/* Reads a batch, if it is time and the window has room. `active` tells that writers have been at work. */
bool reader_step(struct reader *reader, bool *active, struct error *err);

/* Has the next step read, whatever the bell says. */
void reader_hurry(struct reader *reader);

/* Called instead of a step while nothing is to be read, so that writers do not ring in vain. */
void reader_rest(struct reader *reader);

/* Sleeps until the next step is due, the bell rings, the pump is woken, or deadline_ms. */
void reader_sleep(struct reader *reader, int64_t deadline_ms);
