/* The review commands that only look: list, groups, log and export. */
#include <stdio.h>

#include "cli/output.h"
#include "cli/selector.h"
#include "ops/review.h"

enum { DEFAULT_ROWS = 50, EXPORT_BATCH = 1000 };

typedef char *row_source(struct db *db, const struct filter *filter, int64_t limit, struct error *err);

/* JSON is for programs, which would miss what a default limit left out. */
static bool print_rows(struct invocation *call, row_source *source, const struct column *columns, const char *if_none,
                       struct error *err)
{
    int64_t limit = call->json ? INT64_MAX : DEFAULT_ROWS;
    json_t *rows;
    if (!option_count(&call->arguments, OPTION_LIMIT, &limit, err) || !selector_read(call, true, err) ||
        !output_or_parse(source(call->db, &call->filter, limit, err), call->json, &rows, err))
        return false;
    if (json_array_size(rows) > 0)
        output_table(columns, rows);
    else if (rows)
        output_line("%s", if_none);
    if ((int64_t)json_array_size(rows) == limit && !call->arguments.option[OPTION_LIMIT])
        output_line("These are %d rows; --limit shows more.", DEFAULT_ROWS);
    json_decref(rows);
    return true;
}

static bool list(struct invocation *call, struct error *err)
{
    static const struct column COLUMNS[] = {
        {"ID", "id", CELL_NUMBER},
        {"AGE", "age", CELL_AGE},
        {"TRIES", "attempts", CELL_NUMBER},
        {"CAUSE", "cause"},
        {"EXCHANGE", "exchange"},
        {"ROUTING KEY", "routing_key"},
        {"ORDERING KEY", "ordering_key"},
        {"MESSAGE ID", "message_id"},
        {0},
    };
    return print_rows(call, review_list, COLUMNS, "No events in review match.", err);
}

static bool groups(struct invocation *call, struct error *err)
{
    static const struct column COLUMNS[] = {
        {"EVENTS", "events", CELL_NUMBER},  {"OLDEST", "oldest_age", CELL_AGE},
        {"NEWEST", "newest_age", CELL_AGE}, {"CAUSE", "cause"},
        {"EXCHANGE", "exchange"},           {"ROUTING KEY", "routing_key"},
        {"ERROR", "sample_error"},          {0},
    };
    return print_rows(call, review_groups, COLUMNS, "No events in review match.", err);
}

static bool audit_log(struct invocation *call, struct error *err)
{
    static const struct column COLUMNS[] = {
        {"TIME", "at", CELL_TIME},
        {"ACTION", "action"},
        {"ID", "event_id", CELL_NUMBER},
        {"ACTOR", "actor"},
        {"ROLE", "db_user"},
        {"REASON", "reason"},
        {"DETAIL", "detail"},
        {0},
    };
    return print_rows(call, review_log, COLUMNS, "No actions match.", err);
}

static bool export(struct invocation *call, struct error *err)
{
    int64_t limit = INT64_MAX;
    struct selection selection = {0};
    bool ok = option_count(&call->arguments, OPTION_LIMIT, &limit, err) && selector_read(call, true, err) &&
              review_select(call->db, &call->filter, false, limit, &selection, err);
    for (size_t first = 0, count; ok && (count = selection_batch(&selection, first, EXPORT_BATCH)); first += count)
        ok = review_export(call->db, selection.ids + first, count, stdout, err);
    selection_clear(&selection);
    return ok;
}

const struct command REVIEW = {
    .path = "review",
    .summary = "Look at the events that need a decision, and make it",
    .details = "An ID is an event's number, as 'review list' shows it, or its message id. A TIME is 2h (ago), today,\n"
               "yesterday, 14:30, 2025-03-01 or ISO 8601; here it is about when the event entered review.",
    .examples = "outbox-relay review groups\n"
                "outbox-relay review show 42\n"
                "outbox-relay review retry --cause unroutable --reason 'queue is bound now'",
};

const struct command REVIEW_LIST = {
    .path = "review list",
    .args = "[ID...]",
    .summary = "List the events in review, oldest first",
    .examples = "outbox-relay review list --exchange orders --since 2h\n"
                "outbox-relay review list --routing-key 'invoice.#' --json",
    .options = REVIEW_FILTERS | WITH(LIMIT) | WITH(JSON),
    .max_words = INT32_MAX,
    .needs = NEEDS_DATABASE,
    .run = list,
};

const struct command REVIEW_GROUPS = {
    .path = "review groups",
    .summary = "Count the events in review by cause and destination",
    .examples = "outbox-relay review groups\noutbox-relay review groups --since today",
    .options = REVIEW_FILTERS | WITH(LIMIT) | WITH(JSON),
    .needs = NEEDS_DATABASE,
    .run = groups,
};

const struct command REVIEW_LOG = {
    .path = "review log",
    .args = "[ID...]",
    .summary = "Show who did what, when and why",
    .examples = "outbox-relay review log --since yesterday\noutbox-relay review log 42",
    .options = WITH(MESSAGE_ID) | TIME_OPTIONS | WITH(LIMIT) | WITH(JSON),
    .max_words = INT32_MAX,
    .needs = NEEDS_DATABASE,
    .run = audit_log,
};

const struct command REVIEW_EXPORT = {
    .path = "review export",
    .args = "[ID...]",
    .summary = "Write events in review as JSON Lines, with nothing left out",
    .details = "A JSON payload is the string \"payload\", byte for byte. Any other is \"payload_base64\".",
    .examples = "outbox-relay review export --cause too_large > too-large.jsonl",
    .options = REVIEW_FILTERS | WITH(ALL) | WITH(LIMIT) | WITH(JSON),
    .max_words = INT32_MAX,
    .needs = NEEDS_DATABASE,
    .run = export,
};
