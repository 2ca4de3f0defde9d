#include "broker/declare.h"

#include <stdlib.h>
#include <string.h>

#include "broker/inspect.h"
#include "broker/table.h"

static const char *text_at(const json_t *declaration, const char *key)
{
    return json_string_value(json_object_get(declaration, key));
}

static amqp_bytes_t bytes_at(const json_t *declaration, const char *key)
{
    return amqp_cstring_bytes(text_at(declaration, key));
}

static bool is_kind(const json_t *declaration, const char *kind)
{
    return strcmp(text_at(declaration, "kind"), kind) == 0;
}

/* Declaring what exists changes nothing, and is refused if it differs. */
static bool declare(struct broker *broker, json_t *item, struct error *err)
{
    if (!wire_begin_call(broker, err))
        return false;
    amqp_connection_state_t wire = wire_of(broker);
    const amqp_bytes_t name = bytes_at(item, "name");
    amqp_pool_t pool;
    amqp_table_t arguments;
    init_amqp_pool(&pool, 1024);
    table_from_json(json_object_get(item, "arguments"), &pool, &arguments);

    if (is_kind(item, "exchange"))
        amqp_exchange_declare(wire, WIRE_CALL_CHANNEL, name, bytes_at(item, "type"), false, true, false,
                              json_is_true(json_object_get(item, "internal")), arguments);
    else if (is_kind(item, "queue"))
        amqp_queue_declare(wire, WIRE_CALL_CHANNEL, name, false, true, false, false, arguments);
    else if (is_kind(item, "binding"))
        amqp_queue_bind(wire, WIRE_CALL_CHANNEL, name, bytes_at(item, "source"), bytes_at(item, "routing_key"),
                        arguments);
    else
        amqp_exchange_bind(wire, WIRE_CALL_CHANNEL, name, bytes_at(item, "source"), bytes_at(item, "routing_key"),
                           arguments);
    empty_amqp_pool(&pool);
    return wire_end_call(broker, err);
}

/* After a conflict, tries whether all that differs is what the queue tolerates. */
static bool declare_tolerantly(struct broker *broker, json_t *item, struct error *err)
{
    const json_t *tolerates = json_object_get(item, "tolerates");
    const char *argument = json_string_value(json_array_get(tolerates, 0));
    if (!argument || err->kind != ERROR_INPUT || !strstr(err->message, argument))
        return false;
    if (json_is_null(json_array_get(tolerates, 1)))
        json_object_del(json_object_get(item, "arguments"), argument);
    else
        json_object_set(json_object_get(item, "arguments"), argument, json_array_get(tolerates, 1));
    return declare(broker, item, err);
}

static const json_t *problem_of_exchange(const json_t *list, const char *name)
{
    for (size_t i = 0; i < json_array_size(list); i++) {
        const json_t *item = json_array_get(list, i);
        if (is_kind(item, "exchange") && strcmp(text_at(item, "name"), name) == 0)
            return json_object_get(item, "problem");
    }
    return NULL;
}

/* Returns the status, or NULL if the connection failed. */
static const char *settle(struct broker *broker, const json_t *list, json_t *item, bool apply, struct error *err)
{
    struct queue_state queue = {0};
    const bool is_binding = json_object_get(item, "source") != NULL;
    if (json_object_get(item, "is_private") && problem_of_exchange(list, text_at(item, "source")))
        return "skipped";
    if (is_kind(item, "queue") ? !broker_look_at_queue(broker, text_at(item, "name"), &queue, err)
                               : !is_binding && !broker_has_exchange(broker, text_at(item, "name"), &queue.exists, err))
        return NULL;
    if (!apply && !queue.exists)
        return is_binding ? "unknown" : "missing";
    if (declare(broker, item, err) || (queue.exists && declare_tolerantly(broker, item, err)))
        return is_binding ? "ensured" : queue.exists ? "exists" : "created";
    json_object_set_new(item, "problem", json_string(err->message));
    if (err->kind == ERROR_UNAVAILABLE)
        return NULL;
    if (err->kind == ERROR_DENIED)
        return "refused";
    return strncmp(err->message, "NOT_FOUND", 9) == 0 ? "missing" : "conflict";
}

static int major_version(const struct broker *broker)
{
    const amqp_table_t *properties = amqp_get_server_properties(wire_of(broker));
    for (int i = 0; i < properties->num_entries; i++) {
        const amqp_table_entry_t *entry = &properties->entries[i];
        if (entry->value.kind == AMQP_FIELD_KIND_UTF8 && strcmp(wire_text(entry->key).text, "version") == 0)
            return (int)strtol(wire_text(entry->value.value.bytes).text, NULL, 10);
    }
    return 0;
}

json_t *broker_declare(struct broker *broker, const struct topology *topology, bool apply, struct error *err)
{
    json_t *list = topology_declarations(topology, major_version(broker), err);
    for (size_t i = 0; i < json_array_size(list); i++) {
        json_t *item = json_array_get(list, i);
        const char *status = settle(broker, list, item, apply, err);
        if (!status) {
            json_decref(list);
            return NULL;
        }
        json_object_set_new(item, "status", json_string(status));
        json_object_del(item, "tolerates");
        json_object_del(item, "is_private");
    }
    return list;
}

const char *declaration_problem(const json_t *declaration)
{
    return text_at(declaration, "problem");
}

bool declaration_was_refused(const json_t *declaration)
{
    return strcmp(text_at(declaration, "status"), "refused") == 0;
}

const char *declaration_advice(const json_t *declaration)
{
    if (declaration_was_refused(declaration))
        return "Give the broker's user the permissions that docs/deployment.md lists.";
    if (strcmp(text_at(declaration, "status"), "missing") == 0)
        return "Declare what it is to be bound to.";
    return "Nothing is ever deleted, so match the settings to what exists, or use a new name.";
}
