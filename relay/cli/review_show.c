#include <stdlib.h>
#include <string.h>

#include "cli/output.h"
#include "cli/payload.h"
#include "cli/selector.h"
#include "ops/review.h"

enum { PAYLOAD_SHOWN = 16384 };

static const struct column FIELDS[] = {
    {"Message id", "message_id"},
    {"Exchange", "exchange"},
    {"Routing key", "routing_key"},
    {"Ordering key", "ordering_key"},
    {"Enqueued", "enqueued_at", CELL_TIME},
    {"Deliver at", "deliver_at", CELL_TIME},
    {"Expires", "expires_at", CELL_TIME},
    {"Next attempt", "next_attempt_at", CELL_TIME},
    {"Settled", "settled_at", CELL_TIME},
    {"Priority", "priority"},
    {"Type", "type"},
    {"Content type", "content_type"},
    {"Content encoding", "content_encoding"},
    {"Correlation id", "correlation_id"},
    {"Reply to", "reply_to"},
    {"Headers", "headers"},
    {0},
};

static void heading(const char *text)
{
    output_newline();
    output_styled(STYLE_BOLD, "%s", text);
    output_newline();
}

static void print_payload(const json_t *event)
{
    const bool is_text = json_is_string(json_object_get(event, "payload"));
    if (!is_text && !json_is_string(json_object_get(event, "payload_base64"))) {
        heading("Payload erased");
        return;
    }
    char *decoded = payload_bytes_as_text(event);
    heading(is_text || decoded ? "Payload" : "Payload, in base64");
    const char *payload = decoded ? decoded : text_of(event, is_text ? "payload" : "payload_base64");
    const char *end = payload + strnlen(payload, PAYLOAD_SHOWN);
    /* Indented, so that no line of it can pass for one of ours. */
    for (const char *line = payload; line < end;) {
        const char *line_end = memchr(line, '\n', (size_t)(end - line));
        const int length = (int)((line_end ? line_end : end) - line);
        output_line("  %.*s", length, line);
        line += length + 1;
    }
    if (*end)
        output_line("... and %zu bytes more; --json shows them.", strlen(end));
    free(decoded);
}

static void print_section(const char *title, const json_t *rows, const struct column *columns)
{
    if (json_array_size(rows) > 0) {
        heading(title);
        output_table(columns, rows);
    }
}

static void print_blocked(const json_t *blocks)
{
    const long long count = number_of(blocks, "events");
    if (count == 0)
        return;
    heading("Blocks");
    output_line("%lld later event%s of its key, starting with", count, plural(count));
    size_t i;
    const json_t *message_id;
    json_array_foreach (json_object_get(blocks, "next"), i, message_id)
        output_line("  %s", json_string_value(message_id));
}

static void print_event(const json_t *event)
{
    output_styled(STYLE_BOLD, "Event %lld: %s", number_of(event, "id"), text_of(event, "state"));
    output_newline();
    const json_t *failures = json_object_get(event, "failures");
    const char *queue = text_of(json_array_get(failures, json_array_size(failures) - 1), "queue");
    if (*queue)
        output_line("%-17s %s", "Inbox queue", queue);
    for (const struct column *field = FIELDS; field->title; field++) {
        char *value = output_cell(event, field->key, field->cell);
        if (!json_is_null(json_object_get(event, field->key)))
            output_line("%-17s %s", field->title, value);
        free(value);
    }
    print_payload(event);
    print_section("Failed attempts", failures,
                  (const struct column[]){
                      {"TIME", "at", CELL_TIME}, {"RELAY", "relay"}, {"CAUSE", "cause"}, {"REASON", "reason"}, {0}});
    print_section("Before edits (--json has their payloads)", json_object_get(event, "originals"),
                  (const struct column[]){{"UNTIL", "edited_at", CELL_TIME},
                                          {"EXCHANGE", "exchange"},
                                          {"ROUTING KEY", "routing_key"},
                                          {"HEADERS", "headers"},
                                          {0}});
    print_section("Actions", json_object_get(event, "actions"),
                  (const struct column[]){{"TIME", "at", CELL_TIME},
                                          {"ACTION", "action"},
                                          {"ACTOR", "actor"},
                                          {"ROLE", "db_user"},
                                          {"REASON", "reason"},
                                          {0}});
    print_blocked(json_object_get(event, "blocks"));
}

static bool show(struct invocation *call, struct error *err)
{
    if (!selector_read(call, true, err))
        return false;
    if (!selector_names_events(call))
        return error_set(err, ERROR_USAGE, "'review show' needs an ID");
    char *text = review_show(call->db, &call->filter, err);
    if (!text)
        return false;
    if (strcmp(text, "[]") == 0) {
        free(text);
        return error_set(
            err, ERROR_INPUT,
            "there is no such event; a published one is found by its message id, and a message of the inbox "
            "that is not in review is in inbox.message");
    }

    json_t *events;
    if (!output_or_parse(text, call->json, &events, err))
        return false;
    for (size_t i = 0; i < json_array_size(events); i++) {
        if (i > 0)
            output_newline();
        print_event(json_array_get(events, i));
    }
    json_decref(events);
    return true;
}

const struct command REVIEW_SHOW = {
    .path = "review show",
    .args = "ID",
    .summary = "Show an event's payload, properties and attempts, and what it blocks",
    .details = "It finds any event that is still known, not only those in review. --json prints an array, since\n"
               "several events can share a message id.",
    .examples = "outbox-relay review show 42\noutbox-relay review show 0195a3f2-6c1e-7b40-9d3a-5f8e2c7a1b09 --json",
    .options = WITH(MESSAGE_ID) | WITH(JSON),
    .max_words = 1,
    .needs = NEEDS_DATABASE,
    .run = show,
};
