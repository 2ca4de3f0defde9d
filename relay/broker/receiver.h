/* Consumes queues, and hands their messages over in batches.
 *
 * A message that goes back to a quorum queue has spent a delivery, and after 20 it is dropped or dead-lettered. So
 * a receiver holds on to what it has for as long as the caller takes, with a thread that tends the connection.
 *
 * A relay that is cut off from the database would then hold on for ever. So once a batch has stalled, the receiver
 * also consumes an empty *handover queue*. A relay that can store the messages deletes that to ask for them.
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
    struct message *messages[RECEIVER_BATCH];
};

/* Takes an array of queue names, of which the first `ordered` get a handover queue. A message's `source` is an index
 * into it. A queue that is missing, or is deleted, is asked for again from time to time. */
struct receiver *receiver_new(struct broker *broker, const json_t *queues, size_t ordered);

/* Ends the connection, and frees the receiver. What was not acknowledged goes back to its queue. */
void receiver_close(struct receiver *receiver);

/* The next batch, which may be empty, or NULL if the connection has failed. It stays valid whatever becomes of the
 * connection, until receiver_ack. */
const struct deliveries *receiver_collect(struct receiver *receiver, struct error *err);
void receiver_ack(struct receiver *receiver);

/* Takes no more than the broker has sent already. Go on collecting until it returns true: closing then hands
 * nothing back. */
bool receiver_wind_down(struct receiver *receiver);

/* The caller frees the name. */
char *receiver_handover_queue(const char *queue);

/* Whether it has hung up because another relay asked for its messages, the batch's too. */
bool receiver_has_yielded(struct receiver *receiver);

/* Why the broker will not deliver from this queue, or null. */
json_t *receiver_refusal(struct receiver *receiver, size_t source);
