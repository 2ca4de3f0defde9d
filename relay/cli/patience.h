/* Trying again a change that waits only briefly for its locks, for as long as --wait says. */
#pragma once

#include "cli/command.h"

struct patience {
    int64_t wait_ms;
    int64_t started_ms;
    bool announced;
};

bool patience_begin(struct patience *patience, const struct invocation *call, struct error *err);

/* After a try has failed with `err`: waits and returns true, if another is worth making. `tables` is for messages. */
bool patience_holds(struct patience *patience, const char *tables, struct error *err);
