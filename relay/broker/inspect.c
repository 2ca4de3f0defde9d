#include "broker/inspect.h"

#include <string.h>

#include "broker/wire.h"

bool wire_begin_call(struct broker *broker, struct error *err)
{
    amqp_maybe_release_buffers(wire_of(broker));
    amqp_channel_open(wire_of(broker), WIRE_CALL_CHANNEL);
    return wire_check_reply(broker, WIRE_CALL_CHANNEL, amqp_get_rpc_reply(wire_of(broker)), err);
}

bool wire_end_call(struct broker *broker, struct error *err)
{
    amqp_connection_state_t wire = wire_of(broker);
    return wire_check_reply(broker, WIRE_CALL_CHANNEL, amqp_get_rpc_reply(wire), err) &&
           wire_check_reply(broker, WIRE_CALL_CHANNEL, amqp_channel_close(wire, WIRE_CALL_CHANNEL, AMQP_REPLY_SUCCESS),
                            err);
}

/* A user who may not look is told nothing either way. */
static bool end_look(struct broker *broker, bool *exists, struct error *err)
{
    const bool found = wire_end_call(broker, err);
    *exists = found || strncmp(err->message, "NOT_FOUND", 9) != 0;
    return found || err->kind == ERROR_INPUT;
}

bool broker_has_exchange(struct broker *broker, const char *name, bool *exists, struct error *err)
{
    if (!wire_begin_call(broker, err))
        return false;
    amqp_exchange_declare(wire_of(broker), WIRE_CALL_CHANNEL, amqp_cstring_bytes(name), amqp_empty_bytes, true, false,
                          false, false, amqp_empty_table);
    return end_look(broker, exists, err);
}

bool broker_look_at_queue(struct broker *broker, const char *name, struct queue_state *state, struct error *err)
{
    if (!wire_begin_call(broker, err))
        return false;
    const amqp_queue_declare_ok_t *answer = amqp_queue_declare(
        wire_of(broker), WIRE_CALL_CHANNEL, amqp_cstring_bytes(name), true, false, false, false, amqp_empty_table);
    *state = answer ? (struct queue_state){true, true, answer->message_count, answer->consumer_count}
                    : (struct queue_state){0};
    return end_look(broker, &state->exists, err);
}
