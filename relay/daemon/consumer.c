#include "daemon/consumer.h"

#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "base/clock.h"
#include "base/memory.h"
#include "base/text.h"
#include "broker/receiver.h"
#include "core/death.h"
#include "daemon/handover.h"
#include "daemon/outage.h"
#include "daemon/preflight.h"
#include "db/intake.h"

enum {
    TICK_MS = 250,
    SHORT_TICK_MS = 50,
    EXIT_PATIENCE_MS = 5000, /* for storing what it holds */
};

/* The consumer's own share of one version of the settings. */
struct plan {
    struct settings *settings;
    char *relay_name;
    json_t *queues;
    json_t *dead_letter_queues;
};

struct consumer {
    struct relay *relay;
    struct plan *plan;
    struct db *db;
    struct receiver *receiver;
    struct handover handover;
    struct outage outage;
    size_t next_url;
    size_t per_call; /* it shrinks while calls fail, since a slow or full database may still take fewer */
    struct message *of_one_queue[RECEIVER_BATCH];

    pthread_mutex_t lock; /* of what follows */
    struct plan *next_plan;
    int64_t storing_since_ms; /* or NEVER */
    struct error store_error; /* the latest since then */
    json_t *refusals;         /* by queue */
    json_t *overflowed_at_ms; /* likewise */
};

static bool includes_all(const json_t *names, const json_t *wanted)
{
    for (size_t i = 0; i < json_array_size(wanted); i++) {
        if (!names_include(names, json_string_value(json_array_get(wanted, i))))
            return false;
    }
    return true;
}

/* A copy, because jansson reads a reference count without synchronisation, and the settings are every thread's. */
static void add_name(json_t *names, const char *name)
{
    if (!names_include(names, name))
        json_array_append_new(names, json_string(name));
}

json_t *consumer_queues(const struct settings *settings)
{
    json_t *queues = json_array();
    for (size_t i = 0; i < json_array_size(settings->inbox_queues); i++)
        json_array_append_new(queues, json_deep_copy(json_array_get(settings->inbox_queues, i)));
    for (size_t i = 0; i < json_array_size(settings->dead_letter_queues); i++)
        add_name(queues, json_string_value(json_array_get(settings->dead_letter_queues, i)));

    json_t *dead = topology_dead_letter_queues(&settings->topology);
    const char *name;
    const json_t *sources;
    json_object_foreach (dead, name, sources) {
        if (includes_all(settings->inbox_queues, sources))
            add_name(queues, name);
    }
    json_decref(dead);
    return queues;
}

static struct plan *plan_new(const struct relay *relay, struct settings *settings)
{
    struct plan *plan = xcalloc(1, sizeof *plan);
    *plan = (struct plan){settings_share(settings), xstrdup(relay->name), consumer_queues(settings),
                          topology_dead_letter_queues(&settings->topology)};
    return plan;
}

static void plan_free(struct plan *plan)
{
    if (!plan)
        return;
    settings_free(plan->settings);
    free(plan->relay_name);
    json_decref(plan->queues);
    json_decref(plan->dead_letter_queues);
    free(plan);
}

static size_t inbox_count(const struct plan *plan)
{
    return json_array_size(plan->settings->inbox_queues);
}

static bool subscribe_alike(const struct plan *a, const struct plan *b)
{
    return json_equal(a->queues, b->queues) && inbox_count(a) == inbox_count(b) &&
           !preflight_broker_differs(&a->settings->broker, &b->settings->broker);
}

static void close_database(struct consumer *consumer)
{
    db_close(consumer->db);
    consumer->db = NULL;
}

enum change { CHANGE_NONE, CHANGE_OF_QUEUES, CHANGE_OF_EVERYTHING };

/* Takes up new settings, unless they have to wait for the subscriptions to end. */
static enum change follow_reload(struct consumer *consumer)
{
    enum change waiting = CHANGE_NONE;
    pthread_mutex_lock(&consumer->lock);
    struct plan *next = consumer->next_plan;
    const bool moves =
        next && preflight_database_differs(&consumer->plan->settings->database, &next->settings->database);
    if (next && consumer->receiver && !subscribe_alike(consumer->plan, next)) {
        waiting = moves ? CHANGE_OF_EVERYTHING : CHANGE_OF_QUEUES;
    } else if (next) {
        if (moves || consumer->plan->settings->database.timeout_ms != next->settings->database.timeout_ms)
            close_database(consumer);
        plan_free(consumer->plan);
        consumer->plan = next;
        consumer->next_plan = NULL;
    }
    pthread_mutex_unlock(&consumer->lock);
    return waiting;
}

static bool open_database(struct consumer *consumer, struct error *err)
{
    const struct settings *settings = consumer->plan->settings;
    if (!consumer->db)
        consumer->db = db_open(&settings->database, "consumer", settings->database.timeout_ms, err);
    return consumer->db != NULL;
}

static void note_overflow(struct consumer *consumer, const json_t *verdict)
{
    if (strcmp(json_string_value(json_object_get(verdict, "cause")), "maxlen") != 0)
        return;
    pthread_mutex_lock(&consumer->lock);
    json_object_set_new(consumer->overflowed_at_ms, json_string_value(json_object_get(verdict, "routing_key")),
                        json_integer(clock_now_ms()));
    pthread_mutex_unlock(&consumer->lock);
}

static bool store_as(struct consumer *consumer, size_t source, struct message **messages, size_t count, bool ascii,
                     struct error *err)
{
    const struct plan *plan = consumer->plan;
    const char *queue = json_string_value(json_array_get(plan->queues, source));
    for (size_t i = 0; i < count; i++)
        message_read(messages[i], ascii);
    if (source < inbox_count(plan))
        return intake_inbox(consumer->db, queue, plan->settings->key_header, messages, count, err);

    const struct dead_letter_queue found_in = {queue, json_object_get(plan->dead_letter_queues, queue)};
    json_t *verdicts = json_array();
    for (size_t i = 0; i < count; i++) {
        struct reading *reading = &messages[i]->reading;
        json_t *verdict = death_judge(reading, found_in, &plan->settings->retry, arc4random());
        if (names_include(found_in.sources, json_string_value(json_object_get(verdict, "routing_key"))))
            note_overflow(consumer, verdict);
        json_array_append_new(verdicts, verdict);
        /* Publishing it again takes an id that is text, so it gets a new one. */
        if (reading->id_is_escaped)
            *reading->text[MESSAGE_ID] = '\0';
    }
    const bool ok = intake_dead_letters(consumer->db, plan->relay_name, verdicts, messages, count, err);
    json_decref(verdicts);
    return ok;
}

/* `failure` is NULL at the start of a call. */
static void note_storing(struct consumer *consumer, const struct error *failure)
{
    pthread_mutex_lock(&consumer->lock);
    if (consumer->storing_since_ms == NEVER) {
        consumer->storing_since_ms = clock_now_ms();
        error_set(&consumer->store_error, ERROR_UNAVAILABLE, "PostgreSQL has not answered yet");
    }
    if (failure) {
        consumer->store_error = *failure;
        text_mend_utf8(consumer->store_error.message);
    }
    pthread_mutex_unlock(&consumer->lock);
}

static void note_not_storing(struct consumer *consumer)
{
    pthread_mutex_lock(&consumer->lock);
    consumer->storing_since_ms = NEVER;
    pthread_mutex_unlock(&consumer->lock);
}

/* One try. After a failure, leaves the time of the next. */
static bool store(struct consumer *consumer, size_t source, struct message **messages, size_t count,
                  int64_t *retry_at_ms)
{
    struct error err;
    note_storing(consumer, NULL);
    if (open_database(consumer, &err) &&
        (store_as(consumer, source, messages, count, false, &err) ||
         (err.kind == ERROR_INPUT && store_as(consumer, source, messages, count, true, &err)))) {
        struct counters *counters = &consumer->relay->counters;
        *(source < inbox_count(consumer->plan) ? &counters->received : &counters->dead_letters) += (int64_t)count;
        note_not_storing(consumer);
        return true;
    }
    note_storing(consumer, &err);
    if (err.kind != ERROR_BUSY)
        close_database(consumer);
    *retry_at_ms = outage_note(&consumer->outage, "consuming_paused", &err);
    return false;
}

/* Returns false if there is no point in trying again. */
static bool wait_to_retry(struct consumer *consumer, int64_t retry_at_ms)
{
    while (!consumer->relay->exiting && follow_reload(consumer) != CHANGE_OF_EVERYTHING &&
           !receiver_has_yielded(consumer->receiver)) {
        if (clock_now_ms() >= retry_at_ms)
            return true;
        clock_sleep_ms(SHORT_TICK_MS);
    }
    return false;
}

/* It goes on even if the broker has taken the batch back, so that no more are taken until some can be stored. */
static bool store_patiently(struct consumer *consumer, const struct deliveries *batch, size_t source)
{
    size_t count = 0;
    for (size_t i = 0; i < batch->count; i++) {
        if (batch->messages[i]->source == source)
            consumer->of_one_queue[count++] = batch->messages[i];
    }
    for (size_t stored = 0; stored < count;) {
        const size_t some = MIN(count - stored, consumer->per_call);
        int64_t retry_at_ms;
        if (store(consumer, source, consumer->of_one_queue + stored, some, &retry_at_ms)) {
            stored += some;
            consumer->per_call = MIN(consumer->per_call + consumer->per_call / 8 + 1, RECEIVER_BATCH);
        } else if (wait_to_retry(consumer, retry_at_ms)) {
            consumer->per_call = MAX(some / 2, 1);
        } else {
            return false;
        }
    }
    return true;
}

static void note_refusals(struct consumer *consumer)
{
    json_t *refusals = json_object();
    if (consumer->handover.overdue)
        json_object_set_new(refusals, consumer->handover.overdue,
                            json_string("another consumer has it, and is being given time to finish"));
    for (size_t i = 0; consumer->receiver && i < json_array_size(consumer->plan->queues); i++)
        json_object_set_new(refusals, json_string_value(json_array_get(consumer->plan->queues, i)),
                            receiver_refusal(consumer->receiver, i));
    pthread_mutex_lock(&consumer->lock);
    json_decref(consumer->refusals);
    consumer->refusals = refusals;
    pthread_mutex_unlock(&consumer->lock);
}

static bool should_consume(const struct consumer *consumer)
{
    return !consumer->relay->exiting && relay_is_leading(consumer->relay) &&
           json_array_size(consumer->plan->queues) > 0;
}

static bool consume(struct consumer *consumer, int socket, struct error *err)
{
    bool leaving = false;
    for (int64_t give_up_at_ms = NEVER; clock_now_ms() < give_up_at_ms;) {
        leaving |= follow_reload(consumer) != CHANGE_NONE || !should_consume(consumer);
        if (consumer->relay->exiting)
            give_up_at_ms = MIN(give_up_at_ms, clock_now_ms() + EXIT_PATIENCE_MS);
        if (leaving && receiver_wind_down(consumer->receiver))
            break;

        const struct deliveries *batch = receiver_collect(consumer->receiver, err);
        if (!batch)
            return false;
        note_refusals(consumer);
        if (batch->count == 0) {
            poll(&(struct pollfd){.fd = socket, .events = POLLIN}, 1, leaving ? SHORT_TICK_MS : TICK_MS);
            continue;
        }
        for (size_t source = 0; source < json_array_size(consumer->plan->queues); source++) {
            if (!store_patiently(consumer, batch, source))
                return error_set(err, ERROR_UNAVAILABLE, "messages that could not be stored were handed back");
        }
        receiver_ack(consumer->receiver);
    }
    return true;
}

/* Stores no messages, of each kind. That takes the same locks and privileges as storing some. */
static bool database_takes_messages(struct consumer *consumer, int64_t *retry_at_ms)
{
    const struct plan *plan = consumer->plan;
    struct error err;
    if (!store(consumer, 0, NULL, 0, retry_at_ms) ||
        !store(consumer, json_array_size(plan->queues) - 1, NULL, 0, retry_at_ms))
        return false;
    if (intake_policies(consumer->db, plan->settings, &err))
        return true;
    close_database(consumer);
    *retry_at_ms = outage_note(&consumer->outage, "consuming_paused", &err);
    return false;
}

static bool take_over_and_consume(struct consumer *consumer, struct broker *broker, struct error *err)
{
    const struct plan *plan = consumer->plan;
    for (bool clear = false; !clear;) {
        if (!should_consume(consumer))
            return true;
        if (!handover_step(&consumer->handover, broker, plan->settings->inbox_queues, &clear, err))
            return false;
        note_refusals(consumer);
        if (!clear)
            clock_sleep_ms(TICK_MS);
    }
    consumer->handover = (struct handover){0};

    consumer->receiver = receiver_new(broker, plan->queues, inbox_count(plan));
    const bool ok = consume(consumer, broker_socket(broker), err);
    receiver_close(consumer->receiver);
    consumer->receiver = NULL;
    return ok;
}

static void connect_and_consume(struct consumer *consumer, int64_t *retry_at_ms)
{
    struct error err;
    char *name = xasprintf("outbox-relay %s consumer", consumer->plan->relay_name);
    struct broker *broker = broker_open_any(&consumer->plan->settings->broker, &consumer->next_url, name, &err);
    free(name);
    if (!broker || !take_over_and_consume(consumer, broker, &err))
        *retry_at_ms = outage_note(&consumer->outage, "consuming_interrupted", &err);
    broker_close(broker, false);
    consumer->handover.overdue = NULL;
    note_refusals(consumer);
}

void *consumer_run(void *consumer_pointer)
{
    struct consumer *consumer = consumer_pointer;
    for (int64_t try_at_ms = 0; !consumer->relay->exiting; clock_sleep_ms(SHORT_TICK_MS)) {
        follow_reload(consumer);
        if (!should_consume(consumer)) {
            close_database(consumer);
            note_not_storing(consumer);
            consumer->handover = (struct handover){0};
        } else if (clock_now_ms() >= try_at_ms && database_takes_messages(consumer, &try_at_ms)) {
            connect_and_consume(consumer, &try_at_ms);
        }
    }
    close_database(consumer);
    return NULL;
}

struct consumer *consumer_new(struct relay *relay, struct settings *settings)
{
    struct consumer *consumer = xcalloc(1, sizeof *consumer);
    *consumer = (struct consumer){.relay = relay,
                                  .plan = plan_new(relay, settings),
                                  .per_call = RECEIVER_BATCH,
                                  .lock = PTHREAD_MUTEX_INITIALIZER,
                                  .storing_since_ms = NEVER,
                                  .overflowed_at_ms = json_object()};
    return consumer;
}

void consumer_reload(struct consumer *consumer, struct settings *settings)
{
    pthread_mutex_lock(&consumer->lock);
    plan_free(consumer->next_plan);
    consumer->next_plan = plan_new(consumer->relay, settings);
    pthread_mutex_unlock(&consumer->lock);
}

void consumer_free(struct consumer *consumer)
{
    plan_free(consumer->plan);
    plan_free(consumer->next_plan);
    json_decref(consumer->refusals);
    json_decref(consumer->overflowed_at_ms);
    free(consumer);
}

static json_t *age_ms(int64_t since_ms)
{
    return since_ms == NEVER ? json_null() : json_integer(clock_now_ms() - since_ms);
}

void consumer_describe(struct consumer *consumer, json_t *queue)
{
    const char *name = json_string_value(json_object_get(queue, "name"));
    pthread_mutex_lock(&consumer->lock);
    const json_t *refusal = json_object_get(consumer->refusals, name);
    const json_t *overflowed = json_object_get(consumer->overflowed_at_ms, name);
    const bool stores = json_is_true(json_object_get(queue, "consumed")) && consumer->storing_since_ms != NEVER;
    json_object_update_new(queue, json_pack("{ss?ss?soso}", "refusal", json_string_value(refusal), "store_error",
                                            stores ? consumer->store_error.message : NULL, "storing_ms",
                                            age_ms(stores ? consumer->storing_since_ms : NEVER), "overflowed_ms",
                                            age_ms(overflowed ? json_integer_value(overflowed) : NEVER)));
    pthread_mutex_unlock(&consumer->lock);
}
