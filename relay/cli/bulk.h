/* What every action on many events has in common: a dry run, a question, a pace, progress and Ctrl-C. */
#pragma once

#include "cli/command.h"

#define BULK_OPTIONS (WITH(ALL) | WITH(LIMIT) | WITH(RATE) | WITH(DRY_RUN) | WITH(YES) | WITH(REASON) | WITH(JSON))

struct bulk {
    const char *verb;       /* "retry" */
    const char *participle; /* "Retried" */
    size_t matched;
    size_t handled;  /* done or skipped */
    json_t *skipped; /* an array of {name, note}, which bulk_run takes over */

    /* Does one transaction of at most `max` events, and adds them to `handled`. Adding none ends the run. */
    bool (*batch)(struct bulk *bulk, size_t max, struct error *err);
    void *context;
};

/* Prints the result, also when it stops early. It fails if any event was skipped. */
bool bulk_run(const struct invocation *call, struct bulk *bulk, struct error *err);
