#include <stdio.h>

#include "base/memory.h"
#include "cli/bulk.h"
#include "cli/selector.h"
#include "ops/flow.h"
#include "ops/moment.h"

struct job {
    const struct invocation *call;
    struct author author;
    bool new_ids;
    struct replay_position position;
};

static bool replay_some(struct bulk *bulk, size_t max, struct error *err)
{
    struct job *job = bulk->context;
    size_t replayed = 0;
    const bool ok = replay_batch(job->call->db, &job->call->filter, job->new_ids, &job->author, max, &job->position,
                                 &replayed, err);
    bulk->handled += replayed;
    return ok;
}

static bool replay(struct invocation *call, struct error *err)
{
    struct filter *filter = &call->filter;
    int64_t limit = INT64_MAX;
    int64_t count;
    if (!selector_read(call, false, err) || !selector_require_choice(call, err) ||
        !option_count(&call->arguments, OPTION_LIMIT, &limit, err))
        return false;
    if (!filter->since)
        filter->since = xstrdup("-infinity");
    /* The copies enter history too, and must not be taken again. */
    if ((!filter->until && !(filter->until = moment_resolve(call->db, "now", err))) ||
        !replay_count(call->db, filter, limit, &count, err))
        return false;
    if (count == 0 && selector_names_events(call))
        return error_set(err, ERROR_INPUT,
                         "history has no such event that is published, and neither erased nor expired");

    struct job job = {call, selector_author(call), call->arguments.option[OPTION_NEW_IDS] != NULL};
    if (count > 0)
        (void)fputs(job.new_ids
                        ? "Note: with new message ids, consumers will act on these events a second time.\n"
                        : "Warning: consumers that de-duplicate will ignore these events, since they keep their "
                          "message ids; see --new-ids.\n",
                    stderr);
    struct bulk bulk = {"replay", "Replayed", (size_t)count, 0, json_array(), replay_some, &job};
    return bulk_run(call, &bulk, err);
}

const struct command REPLAY = {
    .path = "replay",
    .args = "[MESSAGE_ID...]",
    .summary = "Publish events from history again",
    .details = "A TIME is 2h (ago), today, yesterday, 14:30, 2025-03-01 or ISO 8601, and is about when the event was\n"
               "published. The copies join the end of their keys' lines, in the order of the first publication.",
    .examples = "outbox-relay replay --since 14:00 --until 14:30 --exchange orders --dry-run\n"
                "outbox-relay replay --since 2h --routing-key 'invoice.*' --new-ids --rate 1000",
    .options = HISTORY_FILTERS | BULK_OPTIONS | WITH(NEW_IDS),
    .max_words = INT32_MAX,
    .needs = NEEDS_DATABASE,
    .run = replay,
};
