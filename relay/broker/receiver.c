#include "broker/receiver.h"

#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/socket.h>

#include "base/clock.h"
#include "base/memory.h"
#include "base/thread.h"
#include "base/waker.h"
#include "broker/subscription.h"

enum {
    BATCH_BYTES = 4 << 20,
    HELD_BYTES = 256 << 20, /* RabbitMQ hangs up on a client that reads nothing for 30 s, so this much is read ahead */
    READ_BYTES = 256 << 10,
    TICK_MS = 200,
    STALL_MS = 1000, /* a batch that is out for this long is stalled */
    RETRY_MS = 1000,
    LANDING_MS = 100, /* for the deliveries that the last acknowledgement set off */
    GOODBYE_MS = 1000,
};

TAILQ_HEAD(message_queue, message);

struct receiver {
    pthread_t keeper;
    struct waker keeper_waker;
    atomic_bool closing;

    pthread_mutex_t lock; /* of all that follows, but for the batch's count and messages, which are the caller's */
    struct broker *broker;
    struct frames frames;
    amqp_pool_t pool;
    bool failed;
    bool yielded;
    struct error failure;

    char *input;
    size_t input_start;
    size_t input_end;
    size_t input_capacity;
    int64_t heard_at_ms;
    int64_t beat_at_ms;

    struct message_queue arrived;
    size_t arrived_bytes;
    struct deliveries batch;
    int64_t batch_out_at_ms; /* NEVER while it is empty */
    int64_t hold_at_ms;
    int64_t leaving_since_ms;
    int64_t cancelled_at_ms;

    /* One subscription for each queue, and then one for the handover queue of each that is kept in order. */
    size_t queue_count;
    size_t count;
    struct subscription subscriptions[];
};

char *receiver_handover_queue(const char *queue)
{
    return xasprintf("%.240s.handover", queue);
}

static size_t size_of(const struct message *message)
{
    return message->properties.length + message->body.length;
}

static struct message *take_arrived(struct receiver *receiver, struct message *message)
{
    TAILQ_REMOVE(&receiver->arrived, message, link);
    receiver->arrived_bytes -= size_of(message);
    return message;
}

static void forget_deliveries(struct receiver *receiver, size_t source)
{
    for (struct message *message = TAILQ_FIRST(&receiver->arrived), *next; message; message = next) {
        next = TAILQ_NEXT(message, link);
        if (message->source == source)
            free(take_arrived(receiver, message));
    }
    for (size_t i = 0; i < receiver->batch.count; i++) {
        if (receiver->batch.messages[i]->source == source)
            receiver->batch.messages[i]->tag = 0;
    }
}

static bool is_stalled(const struct receiver *receiver)
{
    return clock_now_ms() - STALL_MS >= receiver->batch_out_at_ms;
}

static bool take_method(struct receiver *receiver, struct subscription *subscription, struct span payload,
                        struct error *err)
{
    if (payload.length < 4)
        return wire_check(receiver->broker, AMQP_STATUS_BAD_AMQP_DATA, err);
    amqp_method_t method = {.id = (amqp_method_number_t)frames_number_at(payload.bytes, 4)};
    recycle_amqp_pool(&receiver->pool);
    const amqp_bytes_t arguments = {payload.length - 4, (void *)(payload.bytes + 4)};
    if (!wire_check(receiver->broker, amqp_decode_method(method.id, &receiver->pool, arguments, &method.decoded), err))
        return false;
    if (method.id == AMQP_CONNECTION_CLOSE_METHOD)
        return wire_check_reply(receiver->broker, 0, (amqp_rpc_reply_t){AMQP_RESPONSE_SERVER_EXCEPTION, method, 0},
                                err);
    if (method.id == AMQP_CONNECTION_CLOSE_OK_METHOD)
        return wire_check(receiver->broker, AMQP_STATUS_CONNECTION_CLOSED, err);
    if (!subscription)
        return true;
    if (method.id == AMQP_BASIC_CANCEL_METHOD && subscription->declares && is_stalled(receiver)) {
        receiver->yielded = true;
        return error_set(err, ERROR_DEPOSED, "another relay can store the messages, so they were handed back");
    }
    if (!subscription_take_method(subscription, method))
        forget_deliveries(receiver, subscription->channel - 1U);
    return true;
}

static bool take_frame(struct receiver *receiver, int type, size_t channel, struct span payload, struct error *err)
{
    struct subscription *subscription =
        channel >= 1 && channel <= receiver->count ? &receiver->subscriptions[channel - 1] : NULL;
    if (type == AMQP_FRAME_HEARTBEAT)
        return true;
    if (type == AMQP_FRAME_METHOD)
        return take_method(receiver, subscription, payload, err);

    struct message *whole;
    if (!subscription || !subscription_take_content(subscription, type, payload, &whole))
        return wire_check(receiver->broker, AMQP_STATUS_BAD_AMQP_DATA, err);
    if (whole && subscription->declares) {
        free(whole);
    } else if (whole) {
        TAILQ_INSERT_TAIL(&receiver->arrived, whole, link);
        receiver->arrived_bytes += size_of(whole);
    }
    return true;
}

/* Reads more, after making room for a frame of `wanted` bytes. */
static bool refill(struct receiver *receiver, size_t wanted, size_t *received, struct error *err)
{
    const size_t held = receiver->input_end - receiver->input_start;
    if (!receiver->input || receiver->input_capacity < wanted)
        receiver->input = xreallocarray(receiver->input, receiver->input_capacity = MAX(wanted, READ_BYTES), 1);
    memmove(receiver->input, receiver->input + receiver->input_start, held);
    receiver->input_start = 0;
    const bool ok =
        wire_read_bytes(receiver->broker, receiver->input + held, receiver->input_capacity - held, received, err);
    receiver->input_end = held + *received;
    if (*received > 0)
        receiver->heard_at_ms = clock_now_ms();
    return ok;
}

/* Until there is nothing to read, or that many bytes of messages are waiting. */
static bool read_frames(struct receiver *receiver, size_t max_bytes, struct error *err)
{
    while (receiver->arrived_bytes < max_bytes) {
        const size_t held = receiver->input_end - receiver->input_start;
        const char *frame = held >= FRAMES_START ? receiver->input + receiver->input_start : NULL;
        const size_t size = frame ? frames_number_at(frame + 3, 4) : 0;
        size_t received;
        if (size > SUBSCRIPTION_MAX_MESSAGE_BYTES)
            return wire_check(receiver->broker, AMQP_STATUS_BAD_AMQP_DATA, err);
        if (frame && held >= size + FRAMES_OVERHEAD) {
            receiver->input_start += size + FRAMES_OVERHEAD;
            if (!take_frame(receiver, frame[0], frames_number_at(frame + 1, 2),
                            (struct span){frame + FRAMES_START, size}, err))
                return false;
        } else if (!refill(receiver, size + FRAMES_OVERHEAD, &received, err)) {
            return false;
        } else if (received == 0) {
            return clock_now_ms() - receiver->heard_at_ms <= 2 * broker_heartbeat_ms(receiver->broker) ||
                   wire_check(receiver->broker, AMQP_STATUS_HEARTBEAT_TIMEOUT, err);
        }
    }
    return true;
}

static bool send_frames(struct receiver *receiver, struct error *err)
{
    if (clock_now_ms() >= receiver->beat_at_ms) {
        receiver->beat_at_ms = clock_now_ms() + broker_heartbeat_ms(receiver->broker) / 2;
        frames_add_heartbeat(&receiver->frames);
    }
    return frames_send(&receiver->frames, receiver->broker, err);
}

/* After a failure it hangs up at once, so that the broker need not wait for the caller to take the messages back. */
static void converse(struct receiver *receiver, size_t max_bytes)
{
    if (receiver->failed)
        return;
    receiver->failed =
        !read_frames(receiver, max_bytes, &receiver->failure) || !send_frames(receiver, &receiver->failure);
    if (receiver->failed)
        shutdown(broker_socket(receiver->broker), SHUT_RDWR);
}

static void hold_on(struct receiver *receiver)
{
    for (size_t i = 0; i < receiver->count; i++) {
        struct subscription *each = &receiver->subscriptions[i];
        if (!each->declares)
            subscription_stop_clock(each);
        else if (each->state == SUBSCRIPTION_CLOSED && !*each->refusal.text)
            subscription_open(each);
    }
}

/* The caller can be in a database call for any length of time. */
static void *keep_alive(void *receiver_pointer)
{
    struct receiver *receiver = receiver_pointer;
    for (int socket = -1; !receiver->closing;
         waker_sleep_on(&receiver->keeper_waker, socket, POLLIN, clock_now_ms() + TICK_MS)) {
        pthread_mutex_lock(&receiver->lock);
        const bool stalled = is_stalled(receiver) && !receiver->failed;
        if (stalled && clock_now_ms() >= receiver->hold_at_ms) {
            receiver->hold_at_ms = clock_now_ms() + STALL_MS;
            hold_on(receiver);
        }
        if (receiver->batch_out_at_ms != NEVER)
            converse(receiver, stalled ? HELD_BYTES : 0);
        socket = stalled && receiver->arrived_bytes < HELD_BYTES ? broker_socket(receiver->broker) : -1;
        pthread_mutex_unlock(&receiver->lock);
    }
    return NULL;
}

struct receiver *receiver_new(struct broker *broker, const json_t *queues, size_t ordered)
{
    /* Opening a channel past the limit would end the connection, so the handover queues do without. */
    const size_t channel_max = (size_t)amqp_get_channel_max(wire_of(broker));
    const bool has_room = channel_max == 0 || json_array_size(queues) + ordered <= channel_max;
    const size_t count = json_array_size(queues) + (has_room ? ordered : 0);
    struct receiver *receiver = xcalloc(1, sizeof *receiver + count * sizeof(struct subscription));
    receiver->broker = broker;
    receiver->queue_count = json_array_size(queues);
    receiver->count = count;
    receiver->heard_at_ms = clock_now_ms();
    receiver->batch_out_at_ms = receiver->leaving_since_ms = receiver->cancelled_at_ms = NEVER;
    TAILQ_INIT(&receiver->arrived);
    frames_init(&receiver->frames, broker);
    init_amqp_pool(&receiver->pool, 4096);
    for (size_t i = 0; i < count; i++) {
        const bool is_handover = i >= receiver->queue_count;
        const char *queue = json_string_value(json_array_get(queues, is_handover ? i - receiver->queue_count : i));
        receiver->subscriptions[i] =
            (struct subscription){.out = &receiver->frames,
                                  .channel = (amqp_channel_t)(i + 1),
                                  .queue = is_handover ? receiver_handover_queue(queue) : xstrdup(queue),
                                  .declares = is_handover};
    }

    pthread_mutex_init(&receiver->lock, NULL);
    waker_open(&receiver->keeper_waker);
    receiver->keeper = thread_start("keeper", keep_alive, receiver);
    return receiver;
}

static void empty_batch(struct receiver *receiver)
{
    for (struct deliveries *batch = &receiver->batch; batch->count > 0; batch->count--) {
        reading_clear(&batch->messages[batch->count - 1]->reading);
        free(batch->messages[batch->count - 1]);
    }
    receiver->batch_out_at_ms = NEVER;
}

/* Closing waits for the broker's answer, so that the last acknowledgements are not cut off. */
static void say_goodbye(struct receiver *receiver)
{
    for (size_t i = 0; i < receiver->count; i++)
        subscription_ack(&receiver->subscriptions[i]);
    frames_add_method(&receiver->frames, 0, AMQP_CONNECTION_CLOSE_METHOD,
                      &(amqp_connection_close_t){.reply_code = AMQP_REPLY_SUCCESS});
    const int64_t deadline_ms = clock_now_ms() + GOODBYE_MS;
    for (converse(receiver, 0); !receiver->failed && clock_now_ms() < deadline_ms; converse(receiver, BATCH_BYTES)) {
        for (size_t i = 0; i < receiver->count; i++)
            forget_deliveries(receiver, i);
        poll(&(struct pollfd){.fd = broker_socket(receiver->broker), .events = POLLIN}, 1,
             clock_timeout_until(deadline_ms));
    }
}

void receiver_close(struct receiver *receiver)
{
    receiver->closing = true;
    waker_wake(&receiver->keeper_waker);
    pthread_join(receiver->keeper, NULL);
    empty_batch(receiver);
    say_goodbye(receiver);

    for (size_t i = 0; i < receiver->count; i++) {
        forget_deliveries(receiver, i);
        free(receiver->subscriptions[i].partial);
        free(receiver->subscriptions[i].queue);
    }
    waker_close(&receiver->keeper_waker);
    pthread_mutex_destroy(&receiver->lock);
    frames_destroy(&receiver->frames);
    empty_amqp_pool(&receiver->pool);
    free(receiver->input);
    free(receiver);
}

/* A consumer is cancelled only when all that it holds is stored, since the next relay takes that as its cue. */
static void open_or_cancel(struct receiver *receiver)
{
    const int64_t now_ms = clock_now_ms();
    const bool cancels = now_ms - LANDING_MS >= receiver->leaving_since_ms && TAILQ_EMPTY(&receiver->arrived);
    if (cancels)
        receiver->cancelled_at_ms = MIN(receiver->cancelled_at_ms, now_ms);
    for (size_t i = 0; i < receiver->queue_count; i++) {
        struct subscription *each = &receiver->subscriptions[i];
        if (cancels)
            subscription_cancel(each);
        else if (receiver->leaving_since_ms == NEVER && each->state == SUBSCRIPTION_CLOSED &&
                 (!each->closed_at_ms || now_ms >= each->closed_at_ms + RETRY_MS))
            subscription_open(each);
    }
}

static void fill_batch(struct receiver *receiver)
{
    struct deliveries *batch = &receiver->batch;
    for (size_t bytes = 0; !TAILQ_EMPTY(&receiver->arrived) && batch->count < RECEIVER_BATCH && bytes < BATCH_BYTES;) {
        struct message *message = take_arrived(receiver, TAILQ_FIRST(&receiver->arrived));
        batch->messages[batch->count++] = message;
        bytes += size_of(message);
    }
    if (batch->count > 0)
        receiver->batch_out_at_ms = clock_now_ms();
}

const struct deliveries *receiver_collect(struct receiver *receiver, struct error *err)
{
    pthread_mutex_lock(&receiver->lock);
    converse(receiver, BATCH_BYTES);
    open_or_cancel(receiver);
    converse(receiver, 0);
    const bool failed = receiver->failed;
    if (failed)
        *err = receiver->failure;
    else
        fill_batch(receiver);
    pthread_mutex_unlock(&receiver->lock);
    return failed ? NULL : &receiver->batch;
}

void receiver_ack(struct receiver *receiver)
{
    pthread_mutex_lock(&receiver->lock);
    for (size_t i = 0; i < receiver->batch.count; i++) {
        const struct message *message = receiver->batch.messages[i];
        if (message->tag)
            receiver->subscriptions[message->source].ack_through = message->tag;
    }
    empty_batch(receiver);
    /* Each acknowledgement makes room for another delivery, so a receiver that is leaving saves them for the end. */
    for (size_t i = 0; i < receiver->count && receiver->leaving_since_ms == NEVER; i++)
        subscription_ack(&receiver->subscriptions[i]);
    converse(receiver, 0);
    pthread_mutex_unlock(&receiver->lock);
}

bool receiver_wind_down(struct receiver *receiver)
{
    pthread_mutex_lock(&receiver->lock);
    const int64_t now_ms = clock_now_ms();
    receiver->leaving_since_ms = MIN(receiver->leaving_since_ms, now_ms);
    bool answered = receiver->cancelled_at_ms != NEVER;
    for (size_t i = 0; i < receiver->queue_count; i++)
        answered &= receiver->subscriptions[i].state != SUBSCRIPTION_CANCELLING;
    const bool done = TAILQ_EMPTY(&receiver->arrived) && (answered || now_ms - GOODBYE_MS >= receiver->cancelled_at_ms);
    pthread_mutex_unlock(&receiver->lock);
    return done;
}

bool receiver_has_yielded(struct receiver *receiver)
{
    pthread_mutex_lock(&receiver->lock);
    const bool yielded = receiver->yielded;
    pthread_mutex_unlock(&receiver->lock);
    return yielded;
}

json_t *receiver_refusal(struct receiver *receiver, size_t source)
{
    pthread_mutex_lock(&receiver->lock);
    const char *text = receiver->subscriptions[source].refusal.text;
    json_t *refusal = *text ? json_string(text) : json_null();
    pthread_mutex_unlock(&receiver->lock);
    return refusal;
}
