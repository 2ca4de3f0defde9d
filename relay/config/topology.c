#include "config/topology.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"

/* The longest name, less room for a suffix such as ".unsharded". RabbitMQ 4 has the same default delivery limit. */
enum { MAX_NAME_BYTES = 240, DEFAULT_DELIVERY_LIMIT = 20 };

const char *const EXCHANGE_TYPES[] = {"topic", "direct", "fanout", NULL};
const char *const QUEUE_TYPES[] = {"quorum", "classic", "existing", NULL};

#define EACH(type, each, records)                     \
    for (const struct type *(each) = (records).items; \
         (records).count && (each) < (const struct type *)(records).items + (records).count; (each)++)

static const struct exchange_spec *find_exchange(const struct topology *topology, const char *name)
{
    EACH (exchange_spec, exchange, topology->exchanges) {
        if (strcmp(exchange->name, name) == 0)
            return exchange;
    }
    return NULL;
}

static const struct queue_spec *find_queue(const struct topology *topology, const char *name)
{
    EACH (queue_spec, queue, topology->queues) {
        if (strcmp(queue->name, name) == 0)
            return queue;
    }
    return NULL;
}

static bool check_name(const char *what, const char *name, struct error *err)
{
    return (*name && strlen(name) <= MAX_NAME_BYTES) ||
           error_set(err, ERROR_CONFIG, "%s must be given, in at most %d bytes", what, MAX_NAME_BYTES);
}

bool topology_check_exchange(const struct topology *topology, const void *spec, struct error *err)
{
    const struct exchange_spec *exchange = spec;
    if (find_exchange(topology, exchange->name) != exchange)
        return error_set(err, ERROR_CONFIG, "the exchange \"%s\" is declared twice", exchange->name);
    if (*exchange->alternate && !find_exchange(topology, exchange->alternate))
        return error_set(err, ERROR_CONFIG, "the alternate \"%s\" is not in topology.exchanges", exchange->alternate);
    return check_name("name", exchange->name, err);
}

static json_t *dead_letter_name(const struct queue_spec *queue)
{
    return *queue->dead_letter ? json_string(queue->dead_letter) : json_sprintf("%s.dead", queue->name);
}

static bool has_dead_letters(const struct queue_spec *queue)
{
    return queue->type != QUEUE_EXISTING || *queue->dead_letter;
}

/* A direct exchange takes dead letters to their queue and back again, since the right to use the default exchange
 * is the right to write to every queue. It has the dead-letter queue's name, so that one permission covers both. An
 * existing queue's may have an exchange of that name already. */
static json_t *dead_letter_exchange(const struct queue_spec *queue)
{
    return queue->type == QUEUE_EXISTING ? json_sprintf("%s.redrive", queue->dead_letter) : dead_letter_name(queue);
}

static bool check_dead_letter_exchange(const struct topology *topology, const struct queue_spec *queue,
                                       struct error *err)
{
    json_t *name = dead_letter_exchange(queue);
    const bool ok = !find_exchange(topology, json_string_value(name)) ||
                    error_set(err, ERROR_CONFIG,
                              "the relay declares the exchange \"%s\" for dead letters, so it cannot be in "
                              "topology.exchanges too",
                              json_string_value(name));
    json_decref(name);
    return ok;
}

bool topology_check_queue(const struct topology *topology, const void *spec, struct error *err)
{
    const struct queue_spec *queue = spec;
    if (find_queue(topology, queue->name) != queue)
        return error_set(err, ERROR_CONFIG, "the queue \"%s\" is declared twice", queue->name);
    if (queue->type == QUEUE_EXISTING && (queue->ttl_ms || queue->max_length || queue->priority || queue->shards ||
                                          queue->single_active_consumer || queue->delivery_limit))
        return error_set(err, ERROR_CONFIG,
                         "an existing queue is only watched, so it takes only warn_depth, hold_depth and dead_letter");
    if (queue->type == QUEUE_CLASSIC && queue->delivery_limit)
        return error_set(err, ERROR_CONFIG, "a classic queue would ignore delivery_limit");
    if (queue->shards && queue->priority)
        return error_set(err, ERROR_CONFIG, "priority would undo the order that shards keep");
    if (*queue->dead_letter && find_queue(topology, queue->dead_letter))
        return error_set(err, ERROR_CONFIG, "\"%s\" is a dead_letter queue, so it cannot be in topology.queues too",
                         queue->dead_letter);
    return check_name("name", queue->name, err) &&
           (!*queue->dead_letter || check_name("dead_letter", queue->dead_letter, err)) &&
           (!has_dead_letters(queue) || check_dead_letter_exchange(topology, queue, err));
}

bool topology_check_binding(const struct topology *topology, const void *spec, struct error *err)
{
    const struct binding_spec *binding = spec;
    const struct exchange_spec *exchange = find_exchange(topology, binding->exchange);
    if (!find_queue(topology, binding->queue))
        return error_set(err, ERROR_CONFIG, "the queue \"%s\" is not in topology.queues", binding->queue);
    if (exchange && exchange->type == EXCHANGE_DIRECT && strpbrk(binding->routing_key, "*#"))
        return error_set(err, ERROR_CONFIG, "a direct exchange needs an exact routing_key, not a pattern");
    if (exchange && exchange->type == EXCHANGE_FANOUT && strcmp(binding->routing_key, "#") != 0)
        return error_set(err, ERROR_CONFIG, "a fanout exchange would ignore routing_key");
    return check_name("exchange", binding->exchange, err) &&
           (strlen(binding->routing_key) <= UINT8_MAX ||
            error_set(err, ERROR_CONFIG, "routing_key is longer than 255 bytes"));
}

/* A queue without shards is its own only part. */
static int64_t part_count(const struct queue_spec *queue)
{
    return queue->shards ? queue->shards : 1;
}

static json_t *part_name(const struct queue_spec *queue, int64_t part)
{
    return queue->shards ? json_sprintf("%s.%d", queue->name, (int)part) : json_string(queue->name);
}

static void set_if(json_t *object, const char *key, int64_t number)
{
    if (number)
        json_object_set_new(object, key, json_integer(number));
}

static json_t *queue_arguments(const struct queue_spec *queue)
{
    json_t *arguments = json_pack("{sssssoso}", "x-queue-type", QUEUE_TYPES[queue->type], "x-overflow",
                                  "reject-publish", "x-dead-letter-exchange", dead_letter_exchange(queue),
                                  "x-dead-letter-routing-key", dead_letter_name(queue));
    set_if(arguments, "x-message-ttl", queue->ttl_ms);
    set_if(arguments, "x-max-length", queue->max_length);
    if (queue->single_active_consumer || queue->shards)
        json_object_set_new(arguments, "x-single-active-consumer", json_true());
    if (queue->type == QUEUE_CLASSIC) {
        set_if(arguments, "x-max-priority", queue->priority);
    } else {
        json_object_set_new(arguments, "x-dead-letter-strategy", json_string("at-least-once"));
        set_if(arguments, "x-delivery-limit", queue->delivery_limit ? queue->delivery_limit : DEFAULT_DELIVERY_LIMIT);
    }
    return arguments;
}

/* These take over the references that they are given. */
static void add_queue(json_t *list, json_t *name, json_t *arguments, json_t *tolerates)
{
    json_array_append_new(
        list, json_pack("{sssososo}", "kind", "queue", "name", name, "arguments", arguments, "tolerates", tolerates));
}

static void add_exchange(json_t *list, json_t *name, const char *type, json_t *alternate, bool internal)
{
    json_array_append_new(list, json_pack("{sssosssbs{so*}}", "kind", "exchange", "name", name, "type", type,
                                          "internal", internal, "arguments", "alternate-exchange", alternate));
}

static void add_binding(json_t *list, const char *kind, json_t *source, json_t *name, const char *key,
                        json_t *arguments)
{
    json_array_append_new(list, json_pack("{sssososssO}", "kind", kind, "source", source, "name", name, "routing_key",
                                          key, "arguments", arguments));
    json_decref(arguments);
}

/* A headers exchange picks the shard that the relay names. Another publisher's messages name none, and go
 * through the alternate exchange to the first. */
static void add_sharding(json_t *list, const struct queue_spec *queue)
{
    char *header = xasprintf(SHARD_HEADER_FORMAT, (int)queue->shards);
    json_t *sorter = json_sprintf("%s.shards", queue->name);
    json_t *rest = json_sprintf("%s.unsharded", queue->name);
    add_exchange(list, json_incref(rest), "fanout", NULL, true);
    add_exchange(list, json_incref(sorter), "headers", json_incref(rest), true);
    add_binding(list, "binding", rest, part_name(queue, 0), "", json_object());
    for (int64_t shard = 0; shard < queue->shards; shard++)
        add_binding(list, "binding", json_incref(sorter), part_name(queue, shard), "",
                    json_pack("{sI}", header, (json_int_t)shard));
    json_decref(sorter);
    free(header);
}

static void add_dead_letter_binding(json_t *list, const struct queue_spec *queue, json_t *destination)
{
    add_binding(list, "binding", dead_letter_exchange(queue), destination, json_string_value(destination),
                json_object());
    json_object_set_new(json_array_get(list, json_array_size(list) - 1), "is_private", json_true());
}

/* Queues can share these. `seen` has the exchanges so far. */
static void add_dead_lettering(json_t *list, const struct queue_spec *queue, int broker_major, json_t *seen)
{
    json_t *exchange = dead_letter_exchange(queue);
    if (json_object_get(seen, json_string_value(exchange))) {
        json_decref(exchange);
        return;
    }
    json_object_set_new(seen, json_string_value(exchange), json_true());
    add_exchange(list, exchange, "direct", NULL, false);
    if (queue->type == QUEUE_EXISTING)
        return;
    /* From 4.0 a quorum queue drops a message after 20 deliveries, unless told not to. Before, it cannot be told. */
    add_queue(
        list, dead_letter_name(queue),
        json_pack("{ssso*}", "x-queue-type", "quorum", "x-delivery-limit", broker_major >= 4 ? json_integer(-1) : NULL),
        json_pack("[sn]", "x-delivery-limit"));
    add_dead_letter_binding(list, queue, dead_letter_name(queue));
}

json_t *topology_dead_letter_queues(const struct topology *topology)
{
    json_t *dead = json_object();
    EACH (queue_spec, queue, topology->queues) {
        if (!has_dead_letters(queue))
            continue;
        json_t *name = dead_letter_name(queue);
        if (!json_object_get(dead, json_string_value(name)))
            json_object_set_new(dead, json_string_value(name), json_array());
        for (int64_t part = 0; part < part_count(queue); part++)
            json_array_append_new(json_object_get(dead, json_string_value(name)), part_name(queue, part));
        json_decref(name);
    }
    return dead;
}

bool topology_declares_dead_letter_queue(const struct topology *topology, const char *name)
{
    bool found = false;
    EACH (queue_spec, queue, topology->queues) {
        json_t *own = dead_letter_name(queue);
        found |= queue->type != QUEUE_EXISTING && strcmp(json_string_value(own), name) == 0;
        json_decref(own);
    }
    return found;
}

static bool has_part(const struct queue_spec *queue, const char *name)
{
    bool found = false;
    for (int64_t part = 0; !found && part < part_count(queue); part++) {
        json_t *candidate = part_name(queue, part);
        found = strcmp(json_string_value(candidate), name) == 0;
        json_decref(candidate);
    }
    return found;
}

char *topology_redrive_exchange(const struct topology *topology, const char *name)
{
    EACH (queue_spec, queue, topology->queues) {
        if (has_dead_letters(queue) && has_part(queue, name)) {
            json_t *exchange = dead_letter_exchange(queue);
            char *text = xstrdup(json_string_value(exchange));
            json_decref(exchange);
            return text;
        }
    }
    return NULL;
}

json_t *topology_declarations(const struct topology *topology, int broker_major, struct error *err)
{
    EACH (queue_spec, queue, topology->queues) {
        if (queue->type == QUEUE_QUORUM && queue->priority && broker_major < 4) {
            error_set(err, ERROR_CONFIG, "queue \"%s\": a quorum queue ignores priority before RabbitMQ 4.0",
                      queue->name);
            return NULL;
        }
    }

    json_t *list = json_array();
    EACH (exchange_spec, exchange, topology->exchanges)
        add_exchange(list, json_string(exchange->name), EXCHANGE_TYPES[exchange->type],
                     *exchange->alternate ? json_string(exchange->alternate) : NULL, false);

    json_t *seen = json_object();
    EACH (queue_spec, queue, topology->queues) {
        if (!has_dead_letters(queue))
            continue;
        add_dead_lettering(list, queue, broker_major, seen);
        for (int64_t part = 0; part < part_count(queue); part++) {
            /* Release 0.1.0 declared its queues to dead-letter through the default exchange. */
            if (queue->type != QUEUE_EXISTING)
                add_queue(list, part_name(queue, part), queue_arguments(queue),
                          json_pack("[ss]", "x-dead-letter-exchange", ""));
            add_dead_letter_binding(list, queue, part_name(queue, part));
        }
        if (queue->shards)
            add_sharding(list, queue);
    }
    json_decref(seen);
    EACH (binding_spec, binding, topology->bindings) {
        const bool sharded = find_queue(topology, binding->queue)->shards > 0;
        add_binding(list, sharded ? "exchange_binding" : "binding", json_string(binding->exchange),
                    json_sprintf("%s%s", binding->queue, sharded ? ".shards" : ""), binding->routing_key,
                    json_object());
    }
    return list;
}

static json_t *feeds_of(const struct topology *topology, const struct queue_spec *queue, const json_t *name)
{
    json_t *feeds = json_pack("[{sssOsb}]", "exchange", "", "routing_key", name, "is_pattern", false);
    EACH (binding_spec, binding, topology->bindings) {
        const char *key = binding->routing_key;
        if (strcmp(binding->queue, queue->name) == 0)
            json_array_append_new(feeds, json_pack("{ssss?sb}", "exchange", binding->exchange, "routing_key",
                                                   strcmp(key, "#") == 0 ? NULL : key, "is_pattern",
                                                   strpbrk(key, "*#") != NULL));
    }
    return feeds;
}

json_t *topology_watched_queues(const struct topology *topology)
{
    json_t *watched = json_array();
    EACH (queue_spec, queue, topology->queues) {
        for (int64_t part = 0; part < part_count(queue); part++) {
            json_t *name = part_name(queue, part);
            json_t *item = json_pack("{sososb}", "feeds", feeds_of(topology, queue, name), "name", name, "declared",
                                     queue->type != QUEUE_EXISTING);
            set_if(item, "warn_depth", queue->warn_depth);
            set_if(item, "hold_depth", queue->hold_depth);
            json_array_append_new(watched, item);
        }
    }
    return watched;
}

size_t topology_shard_counts(const struct topology *topology, const char *exchange, int64_t *counts, size_t max)
{
    size_t found = 0;
    EACH (binding_spec, binding, topology->bindings) {
        const int64_t shards =
            strcmp(binding->exchange, exchange) == 0 ? find_queue(topology, binding->queue)->shards : 0;
        size_t i = 0;
        while (i < found && counts[i] != shards)
            i++;
        if (shards && i == found && found < max)
            counts[found++] = shards;
    }
    return found;
}

/* FNV-1a, scaled by its high bits after a final mix. */
int32_t shard_of(const char *key, int64_t count)
{
    uint32_t hash = UINT32_C(2166136261);
    for (; *key; key++)
        hash = (hash ^ (unsigned char)*key) * UINT32_C(16777619);
    hash = (hash ^ hash >> 16) * UINT32_C(0x9e3779b1);
    return (int32_t)((uint64_t)hash * (uint64_t)count >> 32);
}
