#include "daemon/consumer.h"

#include <poll.h>
#include <stdlib.h>
#include <sys/param.h>

#include "base/clock.h"
#include "base/memory.h"
#include "broker/receiver.h"
#include "core/death.h"
#include "daemon/outage.h"
#include "daemon/relay.h"
#include "db/intake.h"

enum { TICK_MS = 250 };

struct consumer {
    struct relay *relay;
    json_t *queues;
    struct db *db;
    struct receiver *receiver;
    struct outage outage;
    struct message *of_one_queue[RECEIVER_BATCH];
};

/* Copies, because jansson reads a reference count without synchronisation, and the settings are every thread's. */
static void add_copies(json_t *into, const json_t *names)
{
    for (size_t i = 0; i < json_array_size(names); i++)
        json_array_append_new(into, json_deep_copy(json_array_get(names, i)));
}

json_t *consumer_queues(const struct settings *settings)
{
    json_t *queues = json_array();
    add_copies(queues, settings->inbox_queues);
    json_t *dead = topology_dead_letter_queues(&settings->topology);
    add_copies(dead, settings->dead_letter_queues);
    for (size_t i = 0; i < json_array_size(dead); i++) {
        size_t known = 0;
        while (known < json_array_size(queues) && !json_equal(json_array_get(queues, known), json_array_get(dead, i)))
            known++;
        if (known == json_array_size(queues))
            json_array_append(queues, json_array_get(dead, i));
    }
    json_decref(dead);
    return queues;
}

static bool send_policy(struct consumer *consumer, const char *queue, struct error *err)
{
    const struct backoff *policy = backoff_for(&consumer->relay->settings->retry, "", queue);
    int64_t *delays_ms = xcalloc((size_t)policy->max_attempts, sizeof *delays_ms);
    for (int attempt = 1; attempt < policy->max_attempts; attempt++)
        delays_ms[attempt - 1] = backoff_delay_ms(policy, attempt, 0);
    const bool ok = intake_policy(consumer->db, queue, delays_ms, (size_t)policy->max_attempts - 1, err);
    free(delays_ms);
    return ok;
}

static void close_database(struct consumer *consumer)
{
    db_close(consumer->db);
    consumer->db = NULL;
}

static bool open_database(struct consumer *consumer, struct error *err)
{
    const struct settings *settings = consumer->relay->settings;
    if (consumer->db)
        return true;
    bool ok = (consumer->db = db_open(&settings->database, "consumer", settings->database.timeout_ms, err)) != NULL;
    for (size_t i = 0; ok && i < json_array_size(settings->inbox_queues); i++)
        ok = send_policy(consumer, json_string_value(json_array_get(settings->inbox_queues, i)), err);
    if (!ok)
        close_database(consumer);
    return ok;
}

static bool feeds_inbox(const struct consumer *consumer, size_t source)
{
    return source < json_array_size(consumer->relay->settings->inbox_queues);
}

static bool store_as(struct consumer *consumer, size_t source, size_t count, bool ascii, struct error *err)
{
    const struct relay *relay = consumer->relay;
    const char *queue = json_string_value(json_array_get(consumer->queues, source));
    struct message **messages = consumer->of_one_queue;
    for (size_t i = 0; i < count; i++)
        message_read(messages[i], ascii);
    if (feeds_inbox(consumer, source))
        return intake_inbox(consumer->db, queue, relay->settings->key_header, messages, count, err);

    json_t *verdicts = json_array();
    for (size_t i = 0; i < count; i++) {
        struct reading *reading = &messages[i]->reading;
        json_array_append_new(verdicts, death_judge(reading, queue, &relay->settings->retry, arc4random()));
        /* Publishing it again takes an id that is text, so it gets a new one. */
        if (reading->id_is_escaped)
            *reading->text[MESSAGE_ID] = '\0';
    }
    const bool ok = intake_dead_letters(consumer->db, relay->name, verdicts, messages, count, err);
    json_decref(verdicts);
    return ok;
}

static bool store_queue(struct consumer *consumer, const struct deliveries *batch, size_t source, struct error *err)
{
    size_t count = 0;
    for (size_t i = 0; i < batch->count; i++) {
        if (batch->messages[i]->source == source)
            consumer->of_one_queue[count++] = batch->messages[i];
    }
    const bool ok = count == 0 || (open_database(consumer, err) &&
                                   (store_as(consumer, source, count, false, err) ||
                                    (err->kind == ERROR_INPUT && store_as(consumer, source, count, true, err))));
    struct counters *counters = &consumer->relay->counters;
    if (ok)
        *(feeds_inbox(consumer, source) ? &counters->received : &counters->dead_letters) += (int64_t)count;
    return ok;
}

static bool must_let_go(const struct relay *relay)
{
    return relay->stopping || relay->standing_by;
}

/* While the database is down it holds on to the batch and takes nothing more. Handing the messages back would
 * count against the queue's delivery limit each time. */
static bool store_patiently(struct consumer *consumer, const struct deliveries *batch, struct error *err)
{
    for (size_t source = 0; source < json_array_size(consumer->queues);) {
        if (store_queue(consumer, batch, source, err)) {
            source++;
            continue;
        }
        if (err->kind != ERROR_BUSY)
            close_database(consumer);
        const int64_t retry_at_ms = outage_note(&consumer->outage, "consuming_paused", err);
        for (; clock_now_ms() < retry_at_ms; clock_sleep_ms(MIN(TICK_MS, retry_at_ms - clock_now_ms()))) {
            if (must_let_go(consumer->relay) || !receiver_idle(consumer->receiver, err))
                return false;
        }
    }
    return true;
}

static bool consume(struct consumer *consumer, struct broker *broker, struct error *err)
{
    while (!must_let_go(consumer->relay)) {
        struct deliveries *batch;
        if (!receiver_collect(consumer->receiver, &batch, err))
            return false;
        if (batch->count == 0)
            poll(&(struct pollfd){.fd = broker_socket(broker), .events = POLLIN}, 1, TICK_MS);
        else if (!store_patiently(consumer, batch, err) || !receiver_ack(consumer->receiver, err))
            return false;
    }
    return true;
}

static bool connect_and_consume(struct consumer *consumer, size_t *next_url, struct error *err)
{
    const struct relay *relay = consumer->relay;
    char *name = xasprintf("outbox-relay %s consumer", relay->name);
    struct broker *broker =
        open_database(consumer, err) ? broker_open_any(&relay->settings->broker, next_url, name, err) : NULL;
    free(name);
    if (!broker)
        return false;
    consumer->receiver = receiver_new(broker, consumer->queues);
    const bool ok = consume(consumer, broker, err);
    if (ok)
        receiver_say_goodbye(consumer->receiver);
    receiver_free(consumer->receiver);
    broker_close(broker, false);
    return ok;
}

void *consumer_run(void *relay_pointer)
{
    struct consumer *consumer = xcalloc(1, sizeof *consumer);
    struct relay *relay = consumer->relay = relay_pointer;
    consumer->queues = consumer_queues(relay->settings);
    size_t next_url = 0;
    int64_t try_at_ms = 0;
    while (json_array_size(consumer->queues) > 0 && !relay->stopping) {
        struct error err;
        if (!relay_is_leading(relay) || clock_now_ms() < try_at_ms)
            clock_sleep_ms(TICK_MS / 5);
        else if (!connect_and_consume(consumer, &next_url, &err) && !must_let_go(relay))
            try_at_ms = outage_note(&consumer->outage, "consuming_interrupted", &err);
        close_database(consumer);
    }
    json_decref(consumer->queues);
    free(consumer);
    return NULL;
}
