/* Paces the retries of something that keeps failing, and its lines in the log. Starts out zeroed. */
#pragma once

#include <stdint.h>

#include "base/error.h"

struct outage {
    int64_t delay_ms;
    int64_t failed_at_ms;
    int64_t logged_at_ms;
    struct error logged;
};

/* Logs the error if it is news, and returns the time of the next try. */
int64_t outage_note(struct outage *outage, const char *event, const struct error *err);
