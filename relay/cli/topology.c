#include "broker/declare.h"
#include "cli/command.h"
#include "cli/output.h"
#include "daemon/preflight.h"

static void print_declarations(const json_t *list)
{
    static const struct column COLUMNS[] = {{"STATUS", "status"},
                                            {"KIND", "kind"},
                                            {"NAME", "name"},
                                            {"FROM", "source"},
                                            {"ROUTING KEY", "routing_key"},
                                            {"ARGUMENTS", "arguments"},
                                            {0}};
    if (json_array_size(list) == 0)
        output_line("The settings declare no topology.");
    else
        output_table(COLUMNS, list);
    for (size_t i = 0; i < json_array_size(list); i++) {
        const json_t *item = json_array_get(list, i);
        if (declaration_problem(item)) {
            output_styled(STYLE_BAD, "%s: %s", text_of(item, "name"), declaration_problem(item));
            output_newline();
        }
    }
}

/* A refusal comes first, since it may be the cause of the rest. */
static bool check_problems(const json_t *list, struct error *err)
{
    const json_t *first = NULL;
    long long count = 0;
    for (size_t i = 0; i < json_array_size(list); i++) {
        const json_t *item = json_array_get(list, i);
        count += declaration_problem(item) != NULL;
        if (declaration_problem(item) && (!first || declaration_was_refused(item)))
            first = item;
    }
    return !first || error_set(err, declaration_was_refused(first) ? ERROR_DENIED : ERROR_INPUT,
                               "the broker did not accept %lld declaration%s. %s", count, plural(count),
                               declaration_advice(first));
}

static bool declare(struct invocation *call, bool apply, struct error *err)
{
    const struct settings *settings = call->settings;
    struct broker *broker = preflight_require_broker(settings, err)
                                ? broker_open_any(&settings->broker, &(size_t){0}, "outbox-relay topology", err)
                                : NULL;
    json_t *list = broker ? broker_declare(broker, &settings->topology, apply, err) : NULL;
    broker_close(broker, true);
    if (!list)
        return false;

    if (call->json)
        output_json(json_incref(list));
    else
        print_declarations(list);
    const bool ok = check_problems(list, err);
    json_decref(list);
    return ok;
}

static bool plan(struct invocation *call, struct error *err)
{
    return declare(call, false, err);
}

static bool apply(struct invocation *call, struct error *err)
{
    return declare(call, true, err);
}

const struct command TOPOLOGY = {
    .path = "topology",
    .summary = "Declare the exchanges, queues and bindings in the settings",
    .examples = "outbox-relay topology plan -c relay.conf\noutbox-relay topology apply -c relay.conf",
};

const struct command TOPOLOGY_PLAN = {
    .path = "topology plan",
    .summary = "Show what is missing on the broker, and what conflicts",
    .details = "AMQP cannot list bindings, so their status is unknown. Applying one that exists changes nothing.",
    .examples = "outbox-relay topology plan -c relay.conf",
    .options = WITH(JSON),
    .needs = NEEDS_SETTINGS,
    .run = plan,
};

const struct command TOPOLOGY_APPLY = {
    .path = "topology apply",
    .summary = "Create what is missing on the broker",
    .details = "A running relay does the same each time that it connects. Nothing is changed or deleted.",
    .examples = "outbox-relay topology apply -c relay.conf",
    .options = WITH(JSON),
    .needs = NEEDS_SETTINGS,
    .run = apply,
};
