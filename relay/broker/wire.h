/* rabbitmq-c and its frames, for the files of this folder only. */
#pragma once

#if __has_include(<rabbitmq-c/amqp.h>)
#include <rabbitmq-c/amqp.h>
#include <rabbitmq-c/ssl_socket.h>
#include <rabbitmq-c/tcp_socket.h>
#else
#include <amqp.h>
#include <amqp_ssl_socket.h>
#include <amqp_tcp_socket.h>
#endif

#include "broker/connection.h"

/* A short string from the broker, as valid UTF-8. */
struct short_text {
    char text[256];
};

struct short_text wire_text(amqp_bytes_t bytes);

amqp_connection_state_t wire_of(const struct broker *broker);

/* Turns a status of rabbitmq-c into an error. */
bool wire_check(const struct broker *broker, int status, struct error *err);

/* The same for the reply to the latest synchronous call. A channel that the broker closed is ERROR_DENIED
 * for want of a permission, and otherwise ERROR_INPUT. */
bool wire_check_reply(struct broker *broker, amqp_channel_t channel, amqp_rpc_reply_t reply, struct error *err);

/* Around one synchronous call, on a channel of its own, since a refusal closes the channel. */
enum { WIRE_CALL_CHANNEL = 1 };
bool wire_begin_call(struct broker *broker, struct error *err);
bool wire_end_call(struct broker *broker, struct error *err);

/* Reads what has arrived, past rabbitmq-c. After this, the library must not read again. */
bool wire_read_bytes(struct broker *broker, char *into, size_t room, size_t *received, struct error *err);

/* Sends whole frames. It waits only briefly for room, so the caller should know that there is some. */
bool wire_write(struct broker *broker, const unsigned char *bytes, size_t length, struct error *err);

/* Gives the next frame for a channel, valid until the next call, or a frame_type of 0 if none has arrived.
 * Frames about the connection itself are dealt with here. */
bool wire_read(struct broker *broker, amqp_frame_t *frame, struct error *err);
