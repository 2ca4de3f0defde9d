/* The exchanges, queues and bindings in the settings, and what they come to on a broker. */
#pragma once

#include <jansson.h>
#include <stdint.h>

#include "base/error.h"

enum exchange_type { EXCHANGE_TOPIC, EXCHANGE_DIRECT, EXCHANGE_FANOUT };
enum queue_type { QUEUE_QUORUM, QUEUE_CLASSIC, QUEUE_EXISTING };

extern const char *const EXCHANGE_TYPES[];
extern const char *const QUEUE_TYPES[];

/* In these, 0 and the empty text mean "not set". */
struct exchange_spec {
    char *name;
    int64_t type;
    char *alternate;
};

struct queue_spec {
    char *name;
    int64_t type;
    int64_t ttl_ms;
    int64_t max_length;
    int64_t priority;
    int64_t single_active_consumer;
    int64_t delivery_limit;
    char *dead_letter;
    int64_t shards;
    int64_t warn_depth;
    int64_t hold_depth;
};

struct binding_spec {
    char *exchange;
    char *queue;
    char *routing_key;
};

struct records {
    size_t count;
    void *items;
};

struct topology {
    struct records exchanges;
    struct records queues;
    struct records bindings;
};

/* Refuses what no broker would honour. */
bool topology_check_exchange(const struct topology *topology, const void *spec, struct error *err);
bool topology_check_queue(const struct topology *topology, const void *spec, struct error *err);
bool topology_check_binding(const struct topology *topology, const void *spec, struct error *err);

/* An array of {kind, name, type, source, routing_key, arguments, internal}, in the order to declare them. The kind is
 * "exchange", "queue", "binding" or "exchange_binding". Fails on an option that this version would ignore.
 *
 * A queue may have "tolerates": [argument, value]. One that exists with that value, or for null without the argument,
 * does just as well. A binding with "is_private" must not be made to an exchange that turns out to be someone else's.
 */
json_t *topology_declarations(const struct topology *topology, int broker_major, struct error *err);

/* An object with a member for each dead-letter queue: an array of the queues whose dead letters go there. */
json_t *topology_dead_letter_queues(const struct topology *topology);

/* Whether the relay declares this dead-letter queue, which it does not if only existing queues name it. */
bool topology_declares_dead_letter_queue(const struct topology *topology, const char *name);

/* The exchange that leads a dead letter back to this queue and no other, which the caller frees. It is NULL for a
 * queue that only the default exchange leads to. */
char *topology_redrive_exchange(const struct topology *topology, const char *name);

/* An array of {name, declared, warn_depth, hold_depth, feeds}, where feeds are the {exchange, routing_key, is_pattern}
 * that lead to the queue. A null routing key stands for all. */
json_t *topology_watched_queues(const struct topology *topology);

/* Each number of shards that messages to this exchange may meet, once. Returns how many there are. */
size_t topology_shard_counts(const struct topology *topology, const char *exchange, int64_t *counts, size_t max);

/* Which of `count` shards a key belongs to, and the header that says so. Neither may ever change. */
int32_t shard_of(const char *key, int64_t count);
#define SHARD_HEADER_FORMAT "outbox-shard-of-%d"
