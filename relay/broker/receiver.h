/* Consumes queues, each on a channel of its own, and collects their messages into a batch.
 *
 * It takes over reading from the connection, because rabbitmq-c hangs up on a header frame that is too large
 * or that it cannot decode, and the broker would deliver that message again for ever. */
#pragma once

#include "broker/connection.h"
#include "core/message.h"

/* Half of the prefetch, so that the broker sends the next batch while this one is being stored. */
enum { RECEIVER_BATCH = 1000 };

struct deliveries {
    size_t count;
    size_t bytes;
    struct message *messages[RECEIVER_BATCH];
};

/* Takes an array of queue names. A message's `source` is an index into it. */
struct receiver *receiver_new(struct broker *broker, const json_t *queues);
void receiver_free(struct receiver *receiver);

/* Adds what has arrived to the batch, until that is full. A queue that is missing, or is deleted, is asked for
 * again from time to time. */
bool receiver_collect(struct receiver *receiver, struct deliveries **batch, struct error *err);

/* Acknowledges the batch, and empties it. */
bool receiver_ack(struct receiver *receiver, struct error *err);

/* Closes the connection, so that the last acknowledgements are not cut off. */
void receiver_say_goodbye(struct receiver *receiver);

/* Keeps the connection alive while the batch cannot be stored. */
bool receiver_idle(struct receiver *receiver, struct error *err);
