#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "cli/bulk.h"
#include "cli/editor.h"
#include "cli/output.h"
#include "cli/review_act.h"
#include "cli/selector.h"

#define PAYLOAD_OPTIONS (WITH(SET_PAYLOAD) | WITH(PAYLOAD_FILE) | WITH(BYTES_FILE))
#define CHANGE_OPTIONS (WITH(SET_EXCHANGE) | WITH(SET_ROUTING_KEY) | WITH(SET_HEADERS) | PAYLOAD_OPTIONS)

static bool edit_by_options(struct invocation *call, struct error *err)
{
    const char *const *option = call->arguments.option;
    if (__builtin_popcountll(arguments_given(&call->arguments) & PAYLOAD_OPTIONS) > 1)
        return error_set(err, ERROR_USAGE, "give only one of --set-payload, --payload-file and --bytes-file");

    struct edit edit = {option[OPTION_SET_EXCHANGE], option[OPTION_SET_ROUTING_KEY], option[OPTION_SET_HEADERS],
                        option[OPTION_SET_PAYLOAD]};
    char *contents = NULL;
    if (option[OPTION_PAYLOAD_FILE]) {
        if (!(contents = text_read_file(option[OPTION_PAYLOAD_FILE], EDIT_MAX_FILE_BYTES, err)))
            return false;
        edit.payload = text_trim(contents);
    } else if (option[OPTION_BYTES_FILE]) {
        if (!(contents = file_read(option[OPTION_BYTES_FILE], EDIT_MAX_FILE_BYTES, &edit.payload_bytes.length, err)))
            return false;
        edit.payload_bytes.bytes = contents;
    }
    const bool ok = review_run_action(call, REVIEW_EDIT, &edit, err);
    free(contents);
    return ok;
}

static bool edit_in_editor(struct invocation *call, struct error *err)
{
    if (call->filter.id_count + call->filter.message_id_count != 1 ||
        (arguments_given(&call->arguments) & (REVIEW_FILTERS & ~WITH(MESSAGE_ID))))
        return error_set(err, ERROR_USAGE,
                         "give one ID to open in $EDITOR, or say what to change, as with --set-routing-key");
    json_t *events;
    if (!output_or_parse(review_show(call->db, &call->filter, err), false, &events, err))
        return false;

    const json_t *event = NULL;
    size_t in_review = 0;
    for (size_t i = 0; i < json_array_size(events); i++) {
        const json_t *each = json_array_get(events, i);
        if (strcmp(json_string_value(json_object_get(each, "state")), "review") == 0 && in_review++ == 0)
            event = each;
    }

    struct draft draft = {0};
    bool ok = in_review == 1 || error_set(err, ERROR_INPUT, "%zu events in review have this ID", in_review);
    ok = ok && draft_edit(&draft, event, err) && review_run_action(call, REVIEW_EDIT, &draft.edit, err);
    draft_close(&draft, ok, err);
    json_decref(events);
    return ok;
}

static bool edit(struct invocation *call, struct error *err)
{
    if (!selector_read(call, true, err))
        return false;
    return arguments_given(&call->arguments) & CHANGE_OPTIONS ? edit_by_options(call, err) : edit_in_editor(call, err);
}

const struct command REVIEW_EDIT_COMMAND = {
    .path = "review edit",
    .args = "[ID...]",
    .summary = "Change the destination, headers or payload of events in review",
    .details = "Without a change on the command line, it opens one event in $VISUAL or $EDITOR. The original is kept,\n"
               "and the event stays in review until it is retried.",
    .examples = "outbox-relay review edit 42\n"
                "outbox-relay review edit 42 --payload-file fixed.json\n"
                "outbox-relay review edit --routing-key odrer.paid --set-routing-key order.paid",
    .options = REVIEW_FILTERS | BULK_OPTIONS | CHANGE_OPTIONS,
    .max_words = INT32_MAX,
    .needs = NEEDS_DATABASE,
    .run = edit,
};
