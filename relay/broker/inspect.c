#include "broker/inspect.h"

#include <string.h>

#include "broker/wire.h"

enum { CHANNEL = 1 };

bool broker_has_exchange(struct broker *broker, const char *name, bool *exists, struct error *err)
{
    amqp_connection_state_t wire = wire_of(broker);
    amqp_channel_open(wire, CHANNEL);
    if (!wire_check_reply(broker, CHANNEL, amqp_get_rpc_reply(wire), err))
        return false;

    amqp_exchange_declare(wire, CHANNEL, amqp_cstring_bytes(name), amqp_empty_bytes, true, false, false, false,
                          amqp_empty_table);
    if (wire_check_reply(broker, CHANNEL, amqp_get_rpc_reply(wire), err)) {
        *exists = true;
        return wire_check_reply(broker, CHANNEL, amqp_channel_close(wire, CHANNEL, AMQP_REPLY_SUCCESS), err);
    }
    /* A user who may not look is told nothing either way. */
    *exists = strncmp(err->message, "NOT_FOUND", 9) != 0;
    return err->kind == ERROR_INPUT;
}
