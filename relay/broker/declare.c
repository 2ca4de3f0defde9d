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

/* Returns the status, or NULL if the connection failed. */
static const char *settle(struct broker *broker, json_t *item, bool apply, struct error *err)
{
    struct queue_state queue = {0};
    const bool is_binding = json_object_get(item, "source") != NULL;
    if (is_kind(item, "queue") ? !broker_look_at_queue(broker, text_at(item, "name"), &queue, err)
                               : !is_binding && !broker_has_exchange(broker, text_at(item, "name"), &queue.exists, err))
        return NULL;
    if (!apply && !queue.exists)
        return is_binding ? "unknown" : "missing";
    if (declare(broker, item, err))
        return is_binding ? "ensured" : queue.exists ? "exists" : "created";
    json_object_set_new(item, "problem", json_string(err->message));
    return err->kind == ERROR_INPUT ? "conflict" : NULL;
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
        const char *status = settle(broker, json_array_get(list, i), apply, err);
        if (!status) {
            json_decref(list);
            return NULL;
        }
        json_object_set_new(json_array_get(list, i), "status", json_string(status));
    }
    return list;
}

bool declaration_conflicts(const json_t *declaration)
{
    return json_object_get(declaration, "problem") != NULL;
}
