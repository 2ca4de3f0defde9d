/* Carries out the lanes' steps on a connection, and tells them what the broker answers.
 *
 * rabbitmq-c blocks on a full socket, deaf to alarms and timeouts. So the sender writes a large message in
 * pieces, and only what the socket has room for. */
#pragma once

#include "broker/connection.h"
#include "core/lanes.h"

enum sender_want {
    SENDER_IDLE,  /* nothing more to send */
    SENDER_AGAIN, /* it stopped to let the caller read */
    SENDER_ROOM,  /* call again when the socket is writable */
};

int sender_channel_limit(const struct broker *broker);

struct sender *sender_new(struct broker *broker, struct lanes *lanes, const struct settings *settings);
void sender_free(struct sender *sender);

/* Without `may_start` it only finishes the message that it is in the middle of. */
bool sender_write(struct sender *sender, bool may_start, enum sender_want *want, struct error *err);

/* Takes in everything that has arrived. Call it at least twice a second, for the heartbeats. */
bool sender_read(struct sender *sender, struct error *err);
