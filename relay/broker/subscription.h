/* One queue, consumed on a channel of its own: what to say to the broker, and what to make of its frames. No I/O. */
#pragma once

#include "broker/frames.h"
#include "core/message.h"

enum { SUBSCRIPTION_MAX_MESSAGE_BYTES = 512 << 20 }; /* RabbitMQ's own ceiling */

struct subscription {
    struct frames *out;
    amqp_channel_t channel;
    char *queue;
    bool declares; /* a queue of its own, which goes when the channel does */

    enum {
        SUBSCRIPTION_CLOSED,
        SUBSCRIPTION_OPENING,
        SUBSCRIPTION_CONSUMING,
        SUBSCRIPTION_CANCELLING,
        SUBSCRIPTION_CANCELLED,
        SUBSCRIPTION_CLOSING,
    } state;
    int64_t closed_at_ms;
    bool complained;
    struct short_text refusal; /* why the broker will not deliver, unless it is only that there is no such queue */
    bool transactional;
    uint64_t ack_through;

    /* The message that is coming in. */
    uint64_t tag;
    struct short_text route[2];
    size_t route_length[2];
    struct message *partial;
    size_t body_missing;
};

void subscription_open(struct subscription *subscription);

/* Asks for no more. What has been delivered can still be acknowledged. */
void subscription_cancel(struct subscription *subscription);

/* Sends the acknowledgement up to ack_through. */
void subscription_ack(struct subscription *subscription);

/* Keeps the broker's consumer_timeout from taking back what has been delivered so far. */
void subscription_stop_clock(struct subscription *subscription);

/* Returns false if the broker has taken back all that it delivered. */
bool subscription_take_method(struct subscription *subscription, amqp_method_t method);

/* Takes a header or body frame. Leaves in *whole the message that this completes, or NULL. Fails on a frame that is
 * out of place. */
bool subscription_take_content(struct subscription *subscription, int type, struct span payload,
                               struct message **whole);
