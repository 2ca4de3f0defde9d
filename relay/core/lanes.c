#include "core/lanes.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>

#include "base/clock.h"
#include "base/memory.h"

/* The broker does not announce its size limit. A payload above this, and larger than any that the lane
 * has carried, might be past it. */
enum { SURELY_SMALL_BYTES = 64 * 1024 };

enum { MAX_STALLS_PER_LANE = 16 };

/* The least age at which a channel that has nacked is renewed. It doubles while only excused nacks come. */
enum { FIRST_RENEWAL_MS = 500, LONGEST_RENEWAL_MS = 8000 };

struct lane {
    char *exchange; /* NULL until first used */
    enum { LANE_CLOSED, LANE_OPENING, LANE_OPEN } state;
    int64_t opening_since_ms;
    bool proven; /* the broker has taken a publish for this exchange on this channel */
    size_t proven_bytes;
    bool alone;   /* the one unconfirmed event must stay alone */
    bool nacked;  /* on this channel */
    bool resting; /* until its channel is renewed */
    int64_t renewal_ms;
    uint64_t last_tag;
    struct event_queue queue;
    struct event_queue again;  /* these rejoin the queue with the next answer */
    struct event *unconfirmed; /* by tag, which is also the order of iteration */
    struct event *by_message_id;
    UT_hash_handle hh;
};

struct lanes {
    struct lane lane[LANES_MAX];
    int channels;
    int used;
    int turn;
    size_t careful;
    int64_t excuse_until_ms;
    size_t unconfirmed;
    struct lane *by_exchange;
    struct event_queue homeless; /* while every channel is busy with another exchange */
    struct event_queue resolved;
};

struct lanes *lanes_new(int channels, size_t careful)
{
    struct lanes *lanes = xcalloc(1, sizeof *lanes);
    lanes->channels = MIN(channels, LANES_MAX);
    lanes->careful = careful;
    TAILQ_INIT(&lanes->homeless);
    TAILQ_INIT(&lanes->resolved);
    for (int i = 0; i < LANES_MAX; i++) {
        TAILQ_INIT(&lanes->lane[i].queue);
        TAILQ_INIT(&lanes->lane[i].again);
    }
    return lanes;
}

void lanes_free(struct lanes *lanes)
{
    HASH_CLEAR(hh, lanes->by_exchange);
    for (int i = 0; i < lanes->used; i++) {
        HASH_CLEAR(by_tag, lanes->lane[i].unconfirmed);
        HASH_CLEAR(by_message_id, lanes->lane[i].by_message_id);
        free(lanes->lane[i].exchange);
    }
    free(lanes);
}

void lanes_excuse_nacks(struct lanes *lanes, int64_t until_ms)
{
    lanes->excuse_until_ms = until_ms;
}

static struct lane *lane_of(struct lanes *lanes, int channel)
{
    return channel >= 1 && channel <= lanes->used ? &lanes->lane[channel - 1] : NULL;
}

/* A new lane, or else an idle one taken from its exchange, or NULL. */
static struct lane *claim_lane(struct lanes *lanes, const char *exchange)
{
    struct lane *lane = lanes->used < lanes->channels ? &lanes->lane[lanes->used++] : NULL;
    for (int i = 0; !lane && i < lanes->used; i++) {
        if (!lanes->lane[i].unconfirmed && TAILQ_EMPTY(&lanes->lane[i].queue)) {
            lane = &lanes->lane[i];
            HASH_DELETE(hh, lanes->by_exchange, lane);
        }
    }
    if (!lane)
        return NULL;
    free(lane->exchange);
    lane->exchange = xstrdup(exchange);
    lane->proven = false;
    lane->renewal_ms = FIRST_RENEWAL_MS;
    HASH_ADD_KEYPTR(hh, lanes->by_exchange, lane->exchange, strlen(lane->exchange), lane);
    return lane;
}

void lanes_add(struct lanes *lanes, struct event_queue *events)
{
    struct event_queue arriving = TAILQ_HEAD_INITIALIZER(arriving);
    TAILQ_CONCAT(&arriving, &lanes->homeless, link);
    TAILQ_CONCAT(&arriving, events, link);

    bool all_busy = false;
    for (struct event *event; (event = event_queue_pop(&arriving));) {
        /* A stalled queue can jam its channel, so a probe gets a lane to itself. */
        char own[32];
        const char *name = event->text[EVENT_EXCHANGE];
        if (event->is_probe && snprintf(own, sizeof own, "\n%" PRId64, event->id) > 0)
            name = own;
        struct lane *lane;
        HASH_FIND_STR(lanes->by_exchange, name, lane);
        if (!lane && !all_busy) {
            lane = claim_lane(lanes, name);
            all_busy = !lane;
        }
        TAILQ_INSERT_TAIL(lane ? &lane->queue : &lanes->homeless, event, link);
    }
}

static void resolve(struct lanes *lanes, struct event *event)
{
    TAILQ_INSERT_TAIL(&lanes->resolved, event, link);
}

static struct event *find_unconfirmed(const struct lane *lane, const char *message_id, size_t length)
{
    struct event *event;
    HASH_FIND(by_message_id, lane->by_message_id, message_id, length, event);
    return event;
}

static void add_unconfirmed(struct lanes *lanes, struct lane *lane, struct event *event, int64_t now_ms)
{
    const char *message_id = event->text[EVENT_MESSAGE_ID];
    event->tag = ++lane->last_tag;
    event->sent_at_ms = now_ms;
    HASH_ADD(by_tag, lane->unconfirmed, tag, sizeof event->tag, event);
    HASH_ADD_KEYPTR(by_message_id, lane->by_message_id, message_id, strlen(message_id), event);
    lanes->unconfirmed++;
}

static void remove_unconfirmed(struct lanes *lanes, struct lane *lane, struct event *event)
{
    HASH_DELETE(by_tag, lane->unconfirmed, event);
    HASH_DELETE(by_message_id, lane->by_message_id, event);
    lanes->unconfirmed--;
    lane->alone = false;
}

/* Puts events at the front of the lane's queue. */
static void requeue(struct lane *lane, struct event_queue *events)
{
    TAILQ_CONCAT(events, &lane->queue, link);
    TAILQ_CONCAT(&lane->queue, events, link);
}

static struct event *next_to_publish(struct lanes *lanes, struct lane *lane, int64_t now_ms)
{
    for (struct event *event; !lane->alone && (event = TAILQ_FIRST(&lane->queue));) {
        const bool risky = !lane->proven || event->suspect ||
                           event->payload_length > MAX(lane->proven_bytes, (size_t)SURELY_SMALL_BYTES);
        if (risky && lane->unconfirmed)
            return NULL;

        TAILQ_REMOVE(&lane->queue, event, link);
        const char *message_id = event->text[EVENT_MESSAGE_ID];
        if (event->expires_at_ms <= now_ms) {
            event->outcome = OUTCOME_EXPIRED;
            resolve(lanes, event);
        } else if (find_unconfirmed(lane, message_id, strlen(message_id))) {
            /* A return has no tag, so it could not be told which of the two it is about. */
            TAILQ_INSERT_TAIL(&lane->again, event, link);
        } else {
            lane->alone = risky;
            add_unconfirmed(lanes, lane, event, now_ms);
            return event;
        }
    }
    return NULL;
}

static void forget_channel(struct lane *lane)
{
    lane->state = LANE_CLOSED;
    lane->proven = false;
    lane->nacked = false;
    lane->resting = false;
    lane->last_tag = 0;
}

/* Returns false while the lane must send nothing. */
static bool renew_if_nacked(struct lane *lane, int64_t now_ms)
{
    if (!lane->nacked || now_ms < lane->opening_since_ms + lane->renewal_ms)
        return !lane->resting;
    if (lane->unconfirmed)
        return false;
    if (lane->resting)
        lane->renewal_ms = MIN(2 * lane->renewal_ms, LONGEST_RENEWAL_MS);
    forget_channel(lane);
    return true;
}

struct step lanes_next(struct lanes *lanes, int64_t now_ms)
{
    if (lanes->careful > 0 && lanes->unconfirmed > 0)
        return (struct step){.kind = STEP_NONE};

    for (int tried = 0; tried < lanes->used; tried++) {
        lanes->turn = (lanes->turn + 1) % lanes->used;
        struct lane *lane = &lanes->lane[lanes->turn];
        struct event *event;
        if (!renew_if_nacked(lane, now_ms))
            continue;
        if (lane->state == LANE_CLOSED && !TAILQ_EMPTY(&lane->queue)) {
            lane->state = LANE_OPENING;
            lane->opening_since_ms = now_ms;
            return (struct step){STEP_OPEN_CHANNEL, lanes->turn + 1, NULL};
        }
        if (lane->state == LANE_OPEN && (event = next_to_publish(lanes, lane, now_ms)))
            return (struct step){STEP_PUBLISH, lanes->turn + 1, event};
    }
    return (struct step){.kind = STEP_NONE};
}

void lanes_unsendable(struct lanes *lanes, struct step step, enum cause cause, const char *reason)
{
    struct lane *lane = &lanes->lane[step.channel - 1];
    lane->last_tag--;
    remove_unconfirmed(lanes, lane, step.event);
    event_fail(step.event, cause, reason);
    resolve(lanes, step.event);
}

void lanes_opened(struct lanes *lanes, int channel)
{
    struct lane *lane = lane_of(lanes, channel);
    if (lane)
        lane->state = LANE_OPEN;
}

bool lanes_returned(struct lanes *lanes, int channel, struct span message_id, enum cause cause, const char *reason)
{
    const struct lane *lane = lane_of(lanes, channel);
    struct event *event = lane ? find_unconfirmed(lane, message_id.bytes, message_id.length) : NULL;
    if (event) {
        /* An ack follows, and must not count as success. */
        event->returned = true;
        event_fail(event, cause, reason);
    }
    return event != NULL;
}

static void confirm(struct lanes *lanes, struct lane *lane, struct event *event, bool ack)
{
    remove_unconfirmed(lanes, lane, event);
    lane->proven = true;
    lane->proven_bytes = MAX(lane->proven_bytes, event->payload_length);
    lanes->careful -= lanes->careful > 0;
    lane->nacked |= !ack;
    if (!ack && (event->is_probe || event->sent_at_ms < lanes->excuse_until_ms)) {
        lane->resting = true;
        TAILQ_INSERT_TAIL(&lane->again, event, link);
        return;
    }
    lane->renewal_ms = FIRST_RENEWAL_MS;
    if (!ack)
        event_fail(event, CAUSE_NACKED, "NACK - a queue that the message is routed to is full or unavailable");
    else if (!event->returned)
        event->outcome = OUTCOME_PUBLISHED;
    resolve(lanes, event);
}

void lanes_confirmed(struct lanes *lanes, int channel, uint64_t tag, bool multiple, bool ack)
{
    struct lane *lane = lane_of(lanes, channel);
    if (!lane)
        return;
    while (multiple && lane->unconfirmed && lane->unconfirmed->tag <= tag)
        confirm(lanes, lane, lane->unconfirmed, ack);

    struct event *event;
    HASH_FIND(by_tag, lane->unconfirmed, &tag, sizeof tag, event);
    if (event)
        confirm(lanes, lane, event, ack);
    requeue(lane, &lane->again);
}

void lanes_closed(struct lanes *lanes, int channel, int reply_code, const char *reply_text)
{
    struct lane *lane = lane_of(lanes, channel);
    if (!lane)
        return;

    struct event_queue suspects = TAILQ_HEAD_INITIALIZER(suspects);
    size_t suspect_count = 0;
    for (struct event *event; (event = lane->unconfirmed);) {
        remove_unconfirmed(lanes, lane, event);
        event->suspect = true;
        suspect_count += !event->returned;
        TAILQ_INSERT_TAIL(event->returned ? &lanes->resolved : &suspects, event, link);
    }
    requeue(lane, &lane->again);
    forget_channel(lane);

    if (suspect_count != 1) {
        requeue(lane, &suspects);
        return;
    }
    /* Asking the broker about each of a thousand events for a missing exchange would hold up the rest. */
    const struct verdict verdict = verdict_of_close(reply_code, reply_text);
    if (verdict.whole_exchange)
        TAILQ_CONCAT(&suspects, &lane->queue, link);
    for (struct event *event; (event = event_queue_pop(&suspects));) {
        event_fail(event, verdict.cause, reply_text);
        resolve(lanes, event);
    }
}

size_t lanes_blamed(struct lanes *lanes, const char *reason)
{
    if (lanes->careful == 0)
        return lanes->unconfirmed;
    for (int i = 0; i < lanes->used; i++) {
        struct event *event = lanes->lane[i].unconfirmed;
        if (event) {
            remove_unconfirmed(lanes, &lanes->lane[i], event);
            event_fail(event, CAUSE_REFUSED, reason);
            resolve(lanes, event);
        }
    }
    return lanes->careful - 1;
}

bool lanes_has_resolved(const struct lanes *lanes)
{
    return !TAILQ_EMPTY(&lanes->resolved);
}

void lanes_take_resolved(struct lanes *lanes, struct event_queue *into)
{
    TAILQ_CONCAT(into, &lanes->resolved, link);
}

size_t lanes_unconfirmed(const struct lanes *lanes)
{
    return lanes->unconfirmed;
}

bool lanes_are_quiet(const struct lanes *lanes)
{
    return !lanes_oldest(lanes);
}

const struct event *lanes_oldest(const struct lanes *lanes)
{
    const struct event *oldest = NULL;
    for (int i = 0; i < lanes->used; i++) {
        const struct event *event = lanes->lane[i].unconfirmed;
        if (event && !event->is_probe && (!oldest || event->sent_at_ms < oldest->sent_at_ms))
            oldest = event;
    }
    return oldest;
}

int64_t lanes_probing_since_ms(const struct lanes *lanes)
{
    int64_t since_ms = NEVER;
    for (int i = 0; i < lanes->used; i++) {
        const struct lane *lane = &lanes->lane[i];
        if (lane->unconfirmed && lane->unconfirmed->is_probe)
            since_ms = MIN(since_ms, lane->unconfirmed->sent_at_ms);
        else if (lane->state == LANE_OPENING)
            since_ms = MIN(since_ms, lane->opening_since_ms);
    }
    return since_ms;
}

static bool goes_elsewhere(const struct event *other, const struct event *event)
{
    return !other->is_probe && (strcmp(other->text[EVENT_EXCHANGE], event->text[EVENT_EXCHANGE]) != 0 ||
                                strcmp(other->text[EVENT_ROUTING_KEY], event->text[EVENT_ROUTING_KEY]) != 0);
}

bool lanes_serve_others(const struct lanes *lanes, const struct event *event)
{
    for (int i = 0; i < lanes->used; i++) {
        for (const struct event *other = lanes->lane[i].unconfirmed; other; other = other->by_tag.next) {
            if (goes_elsewhere(other, event))
                return true;
        }
        for (const struct event *other = TAILQ_FIRST(&lanes->lane[i].queue); other; other = TAILQ_NEXT(other, link)) {
            if (goes_elsewhere(other, event))
                return true;
        }
    }
    return !TAILQ_EMPTY(&lanes->homeless);
}

static struct event *first_unreported(const struct lane *lane)
{
    const char *named[MAX_STALLS_PER_LANE];
    size_t count = 0;
    for (struct event *event = lane->unconfirmed; event && count < COUNT_OF(named); event = event->by_tag.next) {
        size_t i = 0;
        while (i < count && strcmp(named[i], event->text[EVENT_ROUTING_KEY]) != 0)
            i++;
        if (i == count && !event->reported)
            return event;
        if (i == count)
            named[count++] = event->text[EVENT_ROUTING_KEY];
    }
    return NULL;
}

const struct event *lanes_next_stalled(struct lanes *lanes, int64_t sent_before_ms)
{
    struct event *oldest = NULL;
    for (int i = 0; i < lanes->used; i++) {
        struct event *event = first_unreported(&lanes->lane[i]);
        if (event && event->sent_at_ms <= (oldest ? oldest->sent_at_ms - 1 : sent_before_ms))
            oldest = event;
    }
    if (oldest)
        oldest->reported = true;
    return oldest;
}
