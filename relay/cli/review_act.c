#include "cli/review_act.h"

#include <stdlib.h>

#include "cli/bulk.h"
#include "cli/output.h"
#include "cli/selector.h"

struct job {
    struct db *db;
    enum review_action action;
    const struct edit *edit;
    struct author author;
    struct selection selection;
};

static bool act_on_batch(struct bulk *bulk, size_t max, struct error *err)
{
    const struct job *job = bulk->context;
    const size_t count = selection_batch(&job->selection, bulk->handled, max);
    char *text =
        review_act(job->db, job->action, job->selection.ids + bulk->handled, count, job->edit, &job->author, err);
    json_t *skipped;
    if (!output_or_parse(text, false, &skipped, err))
        return false;
    json_array_extend(bulk->skipped, skipped);
    json_decref(skipped);
    bulk->handled += count;
    return true;
}

bool review_run_action(struct invocation *call, enum review_action action, const struct edit *edit, struct error *err)
{
    static const char *const WORDS[][2] = {
        [REVIEW_RETRY] = {"retry", "Retried"},
        [REVIEW_DISCARD] = {"discard", "Discarded"},
        [REVIEW_RESTORE] = {"restore", "Restored"},
        [REVIEW_EDIT] = {"edit", "Edited"},
    };
    struct job job = {call->db, action, edit, selector_author(call)};
    const bool discarded = action == REVIEW_RESTORE;
    int64_t limit = INT64_MAX;
    if (!selector_require_choice(call, err) || !option_count(&call->arguments, OPTION_LIMIT, &limit, err) ||
        !review_select(call->db, &call->filter, discarded, limit, &job.selection, err))
        return false;

    json_t *absent;
    bool ok =
        output_or_parse(review_absent(call->db, &call->filter, discarded, &job.selection, err), false, &absent, err);
    if (ok) {
        struct bulk bulk = {WORDS[action][0], WORDS[action][1], job.selection.count, 0, absent, act_on_batch, &job};
        ok = bulk_run(call, &bulk, err);
    }
    selection_clear(&job.selection);
    return ok;
}

static bool retry(struct invocation *call, struct error *err)
{
    return selector_read(call, true, err) && review_run_action(call, REVIEW_RETRY, NULL, err);
}

static bool discard(struct invocation *call, struct error *err)
{
    return selector_read(call, true, err) && review_run_action(call, REVIEW_DISCARD, NULL, err);
}

static bool restore(struct invocation *call, struct error *err)
{
    return selector_read(call, true, err) && review_run_action(call, REVIEW_RESTORE, NULL, err);
}

const struct command REVIEW_RETRY_COMMAND = {
    .path = "review retry",
    .args = "[ID...]",
    .summary = "Publish events in review again, with a fresh set of attempts",
    .details = "Each keeps its place in its key's line, and the events behind it follow in order.",
    .examples = "outbox-relay review retry 42 --reason 'queue is bound now'\n"
                "outbox-relay review retry --exchange orders --cause no_exchange --dry-run\n"
                "outbox-relay review retry --all --rate 500 --yes",
    .options = REVIEW_FILTERS | BULK_OPTIONS,
    .max_words = INT32_MAX,
    .needs = NEEDS_DATABASE,
    .run = retry,
};

const struct command REVIEW_DISCARD_COMMAND = {
    .path = "review discard",
    .args = "[ID...]",
    .summary = "Give up on events in review, and free their keys",
    .details = "They stay in history for history.keep, and 'review restore' brings them back.",
    .examples = "outbox-relay review discard 42 --reason 'sent by hand'\n"
                "outbox-relay review discard --routing-key 'test.#' --older-than 7d",
    .options = REVIEW_FILTERS | BULK_OPTIONS,
    .max_words = INT32_MAX,
    .needs = NEEDS_DATABASE,
    .run = discard,
};

const struct command REVIEW_RESTORE_COMMAND = {
    .path = "review restore",
    .args = "[ID...]",
    .summary = "Bring discarded events back into review",
    .details = "Here a TIME is about when the event was discarded. Its key is blocked again until it is retried.",
    .examples = "outbox-relay review restore 42\noutbox-relay review restore --since 10m --reason 'wrong filter'",
    .options = REVIEW_FILTERS | BULK_OPTIONS,
    .max_words = INT32_MAX,
    .needs = NEEDS_DATABASE,
    .run = restore,
};
