/* What to do with a dead letter. */
#pragma once

#include "core/backoff.h"
#include "core/message.h"

/* RabbitMQ 4 forgets the count in x-death when a client publishes again, so the relay keeps its own. */
#define REDRIVES_HEADER "x-outbox-redrives"

/* The broker does not say how much of a TTL was left, so an event that expires carries the time: Unix milliseconds. */
#define EXPIRES_HEADER "x-outbox-expires-at"

/* A re-drive is addressed to a queue. Headers with this prefix keep the first route. */
#define ORIGIN_HEADER_PREFIX "x-original-"

/* Whether a header must not go out again: it would route further, or is the broker's or the relay's own. */
bool header_dies_with_message(const char *name, size_t length);

/* The `expiration` with which a message last waited in this queue, if that is where and why it died. Otherwise NULL. */
const char *death_expiration(const struct reading *reading, const char *queue);

struct dead_letter_queue {
    const char *name;
    const json_t *sources; /* the queues that are known to dead-letter into it, or NULL */
};

/* Returns {exchange, routing_key, cause, reason, attempts, delay_ms, expires_at_ms, headers}. A null delay means
 * review, and the headers are those to send again. By expires_at_ms the message's life is over for certain; in doubt
 * it is null. A message that does not say where it failed is addressed to the queue that it was found in. */
json_t *death_judge(const struct reading *reading, struct dead_letter_queue found_in, const struct retry_rules *rules,
                    uint32_t random);
