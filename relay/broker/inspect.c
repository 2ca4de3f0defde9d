#include "broker/inspect.h"

#include <string.h>

#include "base/clock.h"
#include "broker/wire.h"

/* RabbitMQ waits 250 ms for a quorum queue, and then says that it has no messages and no consumers. */
enum { GAVE_UP_AFTER_MS = 240 };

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
    return found || err->kind != ERROR_UNAVAILABLE;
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
    const int64_t asked_at_ms = clock_now_ms();
    const amqp_queue_declare_ok_t *answer = amqp_queue_declare(
        wire_of(broker), WIRE_CALL_CHANNEL, amqp_cstring_bytes(name), true, false, false, false, amqp_empty_table);
    *state = (struct queue_state){0};
    if (answer) {
        state->depth = answer->message_count;
        state->consumers = answer->consumer_count;
        state->silent = state->depth + state->consumers == 0 && clock_now_ms() - asked_at_ms >= GAVE_UP_AFTER_MS;
        state->counted = !state->silent;
    }
    return end_look(broker, &state->exists, err);
}

bool broker_delete_empty_queue(struct broker *broker, const char *name, struct error *err)
{
    if (!wire_begin_call(broker, err))
        return false;
    amqp_queue_delete(wire_of(broker), WIRE_CALL_CHANNEL, amqp_cstring_bytes(name), false, true);
    return wire_end_call(broker, err);
}
