#include "cli/output.h"
#include "cli/selector.h"
#include "ops/flow.h"

static void print_pause(const json_t *pause)
{
    if (json_is_null(json_object_get(pause, "exchange")))
        output_line("Everything is paused, by %s.", text_of(pause, "held_by"));
    else
        output_line("Exchange '%s' is paused, by %s.", text_of(pause, "exchange"), text_of(pause, "held_by"));
}

static bool set_paused(struct invocation *call, bool paused, struct error *err)
{
    const char *exchange = call->arguments.option[OPTION_EXCHANGE];
    if (exchange && call->arguments.word_count > 0)
        return error_set(err, ERROR_USAGE, "name one exchange");
    if (call->arguments.word_count > 0)
        exchange = call->arguments.words[0];

    const struct author author = selector_author(call);
    bool changed;
    json_t *pauses;
    if (!flow_set_paused(call->db, paused, exchange, &author, &changed, err) ||
        !output_or_parse(flow_pauses(call->db, err), false, &pauses, err))
        return false;
    if (call->json) {
        output_json(json_pack("{sbso}", "changed", changed, "pauses", pauses));
        return true;
    }

    if (!changed)
        output_line("Nothing changed.");
    for (size_t i = 0; i < json_array_size(pauses); i++)
        print_pause(json_array_get(pauses, i));
    if (json_array_size(pauses) == 0)
        output_line("Nothing is paused.");
    json_decref(pauses);
    return true;
}

static bool pause_flow(struct invocation *call, struct error *err)
{
    return set_paused(call, true, err);
}

static bool resume_flow(struct invocation *call, struct error *err)
{
    return set_paused(call, false, err);
}

const struct command PAUSE = {
    .path = "pause",
    .args = "[EXCHANGE]",
    .summary = "Stop publishing, to one exchange or to all",
    .details = "The pause is kept in the database, so it outlasts restarts. Applications go on enqueuing, no attempts\n"
               "are spent, and each key keeps its order. What is already on its way to the broker still arrives.",
    .examples = "outbox-relay pause --reason 'broker upgrade'\noutbox-relay pause --exchange mail",
    .options = WITH(EXCHANGE) | WITH(REASON) | WITH(JSON),
    .max_words = 1,
    .needs = NEEDS_DATABASE,
    .run = pause_flow,
};

const struct command RESUME = {
    .path = "resume",
    .args = "[EXCHANGE]",
    .summary = "End a pause",
    .details = "Without an exchange it ends the pause of everything. Exchanges paused by name stay paused.",
    .examples = "outbox-relay resume\noutbox-relay resume --exchange mail",
    .options = WITH(EXCHANGE) | WITH(REASON) | WITH(JSON),
    .max_words = 1,
    .needs = NEEDS_DATABASE,
    .run = resume_flow,
};
