#include "daemon/publisher.h"

#include <poll.h>
#include <stdlib.h>
#include <sys/param.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/units.h"
#include "broker/sender.h"
#include "daemon/term.h"
#include "daemon/watcher.h"

enum {
    TICK_MS = 400,
    DRAIN_MS = 6000,       /* the wait for confirms at the end of a term */
    SHORT_DRAIN_MS = 1000, /* the same, in an alarm or when one of them is already overdue */
    STALL_MS = 3000,       /* without a confirm for this long, a destination counts as stalled */
    STALL_CHECK_MS = 1000,
    ELECTION_MS = 5000, /* the node that was lost may have led queues, which nack until they have a new leader */
    JAM_SHARE = 6,      /* a stall that is in the way of others gets only this part of broker.confirm_timeout */
};

struct publisher {
    struct term *term;
    struct broker *broker;
    struct lanes *lanes;
    struct sender *sender;
    bool blocked;
    int64_t unblocked_at_ms; /* time spent in an alarm does not count against a confirm */
    int64_t oldest_id;       /* of the unconfirmed events, or 0 */
    int64_t oldest_since_ms;
    int64_t check_stalls_at_ms;
    int64_t give_up_at_ms;
};

static struct broker *connect_patiently(struct term *term)
{
    struct relay *relay = term->relay;
    char *name = xasprintf("outbox-relay %s", relay->name);
    struct broker *broker = NULL;
    for (bool declares = true; !broker && !term->draining;) {
        struct error err;
        broker = broker_open_any(&relay->settings->broker, &term->legacy->next_url, name, &err);
        /* One queue that does not answer must not keep the relay from the rest. The watcher goes on trying. */
        if (broker && declares && !watcher_declare(broker, relay->settings, &err)) {
            declares = err.kind == ERROR_CONFIG;
            broker_close(broker, err.kind == ERROR_CONFIG);
            broker = NULL;
        }
        if (!broker) {
            relay_set_broker_status(relay, BROKER_UNREACHABLE, err.message);
            waker_sleep(&term->publisher_waker, outage_note(&term->legacy->broker_outage, "broker_error", &err));
        }
    }
    free(name);
    return broker;
}

/* Gives the window the outcomes so far, and takes what that and the pump have made ready. */
static void trade(struct publisher *publisher)
{
    struct term *term = publisher->term;
    struct event_queue events = TAILQ_HEAD_INITIALIZER(events);
    lanes_take_resolved(publisher->lanes, &events);
    const bool any_outcomes = !TAILQ_EMPTY(&events);
    const int64_t now_ms = clock_now_ms();

    pthread_mutex_lock(&term->lock);
    for (struct event *event; (event = event_queue_pop(&events));) {
        event->resolved_at_ms = now_ms;
        window_resolve(term->window, event);
    }
    window_take_ready(term->window, &events);
    pthread_mutex_unlock(&term->lock);

    lanes_add(publisher->lanes, &events);
    if (any_outcomes)
        waker_wake(&term->relay->pump_waker);
}

static void follow_alarm(struct publisher *publisher, int64_t now_ms)
{
    const char *alarm = broker_blocked_by(publisher->broker);
    if (publisher->blocked || alarm)
        publisher->unblocked_at_ms = now_ms;
    if (publisher->blocked == (alarm != NULL))
        return;

    publisher->blocked = alarm != NULL;
    if (alarm) {
        log_warn("broker_blocked", LOG_STR("reason", alarm));
        relay_set_broker_status(publisher->term->relay, BROKER_BLOCKED, alarm);
    } else {
        log_info("broker_unblocked");
        relay_set_broker_status(publisher->term->relay, BROKER_CONNECTED, broker_address(publisher->broker));
    }
}

static void report_stall(struct publisher *publisher, int64_t sent_before_ms)
{
    struct term *term = publisher->term;
    pthread_mutex_lock(&term->lock);
    const struct event *event = term->stalled_id ? NULL : lanes_next_stalled(publisher->lanes, sent_before_ms);
    if (event)
        term->stalled_id = event->id;
    pthread_mutex_unlock(&term->lock);
    if (!event)
        return;
    log_warn("confirm_overdue", LOG_STR("exchange", event->text[EVENT_EXCHANGE]),
             LOG_STR("routing_key", event->text[EVENT_ROUTING_KEY]),
             LOG_STR("message_id", event->text[EVENT_MESSAGE_ID]));
    waker_wake(&term->relay->pump_waker);
}

/* An event's wait counts from when it became the oldest. Before that, a slow broker or link was still
 * working through those ahead of it. */
static int64_t time_oldest_ms(struct publisher *publisher, const struct event *oldest, int64_t now_ms)
{
    if (!oldest || oldest->id != publisher->oldest_id)
        publisher->oldest_since_ms = now_ms;
    publisher->oldest_id = oldest ? oldest->id : 0;
    return now_ms - MAX(publisher->oldest_since_ms, publisher->unblocked_at_ms);
}

/* The broker stops reading a connection that has sent a stalled queue a few dozen messages, and what has
 * filled the window keeps the others from even being read. */
static bool is_in_the_way(struct publisher *publisher, const struct event *stalled)
{
    struct term *term = publisher->term;
    const struct settings *settings = term->relay->settings;
    pthread_mutex_lock(&term->lock);
    const struct load room = window_room(term->window);
    pthread_mutex_unlock(&term->lock);
    return room.events <= (size_t)settings->window_events / 8 || room.bytes <= (size_t)settings->window_bytes / 8 ||
           lanes_serve_others(publisher->lanes, stalled);
}

/* The remedy is a new connection, on which a stalled destination gets only its probe. Nobody is charged:
 * the outcome is unknown, and not the event's fault. */
static void time_out(struct term *term, int64_t after_ms)
{
    if (!term->draining)
        log_warn("confirm_timeout", LOG_STR("after", units_duration(after_ms).text));
    term->draining = true;
}

static void watch_confirms(struct publisher *publisher, int64_t now_ms)
{
    struct term *term = publisher->term;
    const int64_t timeout_ms = term->relay->settings->broker.confirm_timeout_ms;
    const int64_t stall_ms = MIN(STALL_MS, timeout_ms);
    const int64_t jam_ms = MAX(stall_ms, timeout_ms / JAM_SHARE);
    const struct event *oldest = lanes_oldest(publisher->lanes);
    const int64_t waited_ms = time_oldest_ms(publisher, oldest, now_ms);
    const int64_t probed_ms = now_ms - MAX(lanes_probing_since_ms(publisher->lanes), publisher->unblocked_at_ms);

    if (waited_ms >= stall_ms && now_ms >= publisher->check_stalls_at_ms) {
        publisher->check_stalls_at_ms = now_ms + STALL_CHECK_MS;
        report_stall(publisher, now_ms - stall_ms);
        if (waited_ms >= jam_ms && is_in_the_way(publisher, oldest))
            time_out(term, jam_ms);
    }
    if (MAX(waited_ms, probed_ms) >= timeout_ms)
        time_out(term, timeout_ms);

    /* Hanging up in an alarm makes duplicates and helps nobody, so only a stop does. */
    if (term->draining && (!publisher->blocked || term->relay->stopping)) {
        const bool hopeless = publisher->blocked || waited_ms >= stall_ms;
        publisher->give_up_at_ms = MIN(publisher->give_up_at_ms, now_ms + (hopeless ? SHORT_DRAIN_MS : DRAIN_MS));
    }
}

static bool is_done(const struct publisher *publisher, int64_t now_ms)
{
    const struct term *term = publisher->term;
    return term->abandoned || now_ms >= publisher->give_up_at_ms ||
           (term->draining && lanes_are_quiet(publisher->lanes));
}

static bool publish(struct publisher *publisher, struct error *err)
{
    struct term *term = publisher->term;
    for (;;) {
        if (!sender_read(publisher->sender, err))
            return false;
        const int64_t now_ms = clock_now_ms();
        follow_alarm(publisher, now_ms);
        watch_confirms(publisher, now_ms);
        if (is_done(publisher, now_ms))
            return true;

        trade(publisher);
        enum sender_want want;
        const bool may_start = !term->draining && !publisher->blocked && relay_is_leading(term->relay);
        if (!sender_write(publisher->sender, may_start, &want, err))
            return false;
        if (want != SENDER_AGAIN && !lanes_has_resolved(publisher->lanes))
            waker_sleep_on(&term->publisher_waker, broker_socket(publisher->broker),
                           want == SENDER_ROOM ? POLLIN | POLLOUT : POLLIN, now_ms + TICK_MS);
    }
}

static void use_connection(struct term *term, struct broker *broker)
{
    struct publisher publisher = {.term = term, .broker = broker, .give_up_at_ms = NEVER};
    publisher.lanes = lanes_new(sender_channel_limit(broker), term->legacy->careful);
    if (term->legacy->connection_was_lost)
        lanes_excuse_nacks(publisher.lanes, clock_now_ms() + ELECTION_MS);
    publisher.sender = sender_new(broker, publisher.lanes, term->relay->settings);
    log_info("broker_connected", LOG_STR("address", broker_address(broker)));
    relay_set_broker_status(term->relay, BROKER_CONNECTED, broker_address(broker));
    term->connected = true;
    waker_wake(&term->relay->pump_waker);

    const bool intact = publish(&publisher, &term->failure);
    term->failed = !intact;
    term->legacy->connection_was_lost = !intact;
    term->legacy->careful = broker_took_offence(broker) ? lanes_blamed(publisher.lanes, term->failure.message) : 0;
    trade(&publisher);

    relay_set_broker_status(term->relay, BROKER_CONNECTING, term->failed ? term->failure.message : "");
    broker_close(broker, intact && !publisher.blocked && lanes_unconfirmed(publisher.lanes) == 0);
    sender_free(publisher.sender);
    lanes_free(publisher.lanes);
}

void *publisher_run(void *term_pointer)
{
    struct term *term = term_pointer;
    struct broker *broker = connect_patiently(term);
    if (broker)
        use_connection(term, broker);
    term->finished = true;
    waker_wake(&term->relay->pump_waker);
    return NULL;
}
