#include "broker/receiver.h"

#include <endian.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/memory.h"
#include "broker/frames.h"

enum {
    PREFETCH = 2000, /* the most that a quorum queue allows */
    BATCH_BYTES = 4 << 20,
    READ_BYTES = 256 << 10,
    MAX_MESSAGE_BYTES = 512 << 20, /* RabbitMQ's own ceiling */
    RETRY_MS = 1000,
    GOODBYE_MS = 1000,
};

struct subscription {
    const char *queue;
    int64_t open_at_ms; /* NEVER while the channel is open */
    uint64_t ack_through;
    bool complained;

    /* The message that is coming in. */
    uint64_t tag;
    struct short_text route[2];
    size_t route_length[2];
    struct message *partial;
    size_t body_missing;
};

struct receiver {
    struct broker *broker;
    struct frames frames;
    amqp_pool_t pool;
    struct deliveries batch;

    char *input;
    size_t input_start;
    size_t input_end;
    size_t input_capacity;
    int64_t heard_at_ms;
    int64_t beat_at_ms;

    size_t count;
    struct subscription subscriptions[];
};

struct receiver *receiver_new(struct broker *broker, const json_t *queues)
{
    struct receiver *receiver = xcalloc(1, sizeof *receiver + json_array_size(queues) * sizeof(struct subscription));
    receiver->broker = broker;
    receiver->count = json_array_size(queues);
    receiver->heard_at_ms = clock_now_ms();
    frames_init(&receiver->frames, broker);
    init_amqp_pool(&receiver->pool, 4096);
    for (size_t i = 0; i < receiver->count; i++)
        receiver->subscriptions[i].queue = json_string_value(json_array_get(queues, i));
    return receiver;
}

static void empty_batch(struct deliveries *batch)
{
    for (; batch->count > 0; batch->count--) {
        reading_clear(&batch->messages[batch->count - 1]->reading);
        free(batch->messages[batch->count - 1]);
    }
    batch->bytes = 0;
}

void receiver_free(struct receiver *receiver)
{
    empty_batch(&receiver->batch);
    for (size_t i = 0; i < receiver->count; i++)
        free(receiver->subscriptions[i].partial);
    frames_destroy(&receiver->frames);
    empty_amqp_pool(&receiver->pool);
    free(receiver->input);
    free(receiver);
}

static void say(struct receiver *receiver, const struct subscription *subscription, amqp_method_number_t method,
                void *arguments)
{
    frames_add_method(&receiver->frames, (amqp_channel_t)(subscription - receiver->subscriptions + 1), method,
                      arguments);
}

/* What the channel had delivered is back in its queue, and its tags mean nothing any more. */
static void lose(struct subscription *subscription, const char *reason)
{
    if (!subscription->complained)
        log_warn("cannot_consume", LOG_STR("queue", subscription->queue), LOG_STR("reason", reason));
    subscription->complained = true;
    subscription->ack_through = 0;
    free(subscription->partial);
    subscription->partial = NULL;
}

static void take_deliver(struct subscription *subscription, const amqp_basic_deliver_t *deliver)
{
    const amqp_bytes_t route[] = {deliver->exchange, deliver->routing_key};
    subscription->tag = deliver->delivery_tag;
    for (int i = 0; i < 2; i++) {
        subscription->route_length[i] = route[i].len;
        memcpy(subscription->route[i].text, route[i].bytes, route[i].len);
    }
}

static void take_method(struct receiver *receiver, struct subscription *subscription, amqp_method_t method)
{
    switch (method.id) {
    case AMQP_CHANNEL_OPEN_OK_METHOD:
        say(receiver, subscription, AMQP_BASIC_QOS_METHOD, &(amqp_basic_qos_t){.prefetch_count = PREFETCH});
        break;
    case AMQP_BASIC_QOS_OK_METHOD:
        say(receiver, subscription, AMQP_BASIC_CONSUME_METHOD,
            &(amqp_basic_consume_t){.queue = amqp_cstring_bytes(subscription->queue)});
        break;
    case AMQP_BASIC_CONSUME_OK_METHOD:
        subscription->complained = false;
        log_info("consuming", LOG_STR("queue", subscription->queue));
        break;
    case AMQP_BASIC_DELIVER_METHOD:
        take_deliver(subscription, method.decoded);
        break;
    case AMQP_BASIC_CANCEL_METHOD:
        lose(subscription, "the broker cancelled the consumer, as it does when a queue is deleted");
        say(receiver, subscription, AMQP_CHANNEL_CLOSE_METHOD,
            &(amqp_channel_close_t){.reply_code = AMQP_REPLY_SUCCESS});
        break;
    case AMQP_CHANNEL_CLOSE_METHOD:
        lose(subscription, wire_text(((const amqp_channel_close_t *)method.decoded)->reply_text).text);
        say(receiver, subscription, AMQP_CHANNEL_CLOSE_OK_METHOD, &(amqp_channel_close_ok_t){0});
        /* fall through */
    case AMQP_CHANNEL_CLOSE_OK_METHOD:
        subscription->open_at_ms = clock_now_ms() + RETRY_MS;
        break;
    default:
        break;
    }
}

static uint64_t number_at(const char *bytes, size_t width)
{
    uint64_t big_endian = 0;
    memcpy((char *)&big_endian + sizeof big_endian - width, bytes, width);
    return be64toh(big_endian);
}

static struct span place(char **next, const void *bytes, size_t length)
{
    const struct span placed = {*next, length};
    *next = mempcpy(*next, bytes, length);
    return placed;
}

static bool take_content(struct receiver *receiver, struct subscription *subscription, int type, struct span payload)
{
    if (type == AMQP_FRAME_HEADER) {
        if (subscription->partial || payload.length < FRAMES_HEADER_START ||
            number_at(payload.bytes + 4, 8) > MAX_MESSAGE_BYTES)
            return false;
        subscription->body_missing = number_at(payload.bytes + 4, 8);
        const size_t *lengths = subscription->route_length;
        struct message *message = subscription->partial =
            must(malloc(sizeof *message + lengths[0] + lengths[1] + payload.length + subscription->body_missing));
        char *next = (char *)(message + 1);
        *message =
            (struct message){.source = (size_t)(subscription - receiver->subscriptions), .tag = subscription->tag};
        message->exchange = place(&next, subscription->route[0].text, lengths[0]);
        message->routing_key = place(&next, subscription->route[1].text, lengths[1]);
        message->properties = place(&next, payload.bytes + FRAMES_HEADER_START, payload.length - FRAMES_HEADER_START);
        message->body = (struct span){next, 0};
    } else if (!subscription->partial || payload.length > subscription->body_missing) {
        return false;
    } else {
        struct span *body = &subscription->partial->body;
        memcpy((char *)body->bytes + body->length, payload.bytes, payload.length);
        body->length += payload.length;
        subscription->body_missing -= payload.length;
    }

    if (subscription->body_missing == 0) {
        struct message *message = receiver->batch.messages[receiver->batch.count++] = subscription->partial;
        receiver->batch.bytes += message->properties.length + message->body.length;
        subscription->ack_through = message->tag;
        subscription->partial = NULL;
    }
    return true;
}

static bool take_frame(struct receiver *receiver, int type, size_t channel, struct span payload, struct error *err)
{
    struct subscription *subscription =
        channel >= 1 && channel <= receiver->count ? &receiver->subscriptions[channel - 1] : NULL;
    if (type == AMQP_FRAME_HEARTBEAT)
        return true;
    if (type != AMQP_FRAME_METHOD)
        return (subscription && take_content(receiver, subscription, type, payload)) ||
               wire_check(receiver->broker, AMQP_STATUS_BAD_AMQP_DATA, err);
    if (payload.length < 4)
        return wire_check(receiver->broker, AMQP_STATUS_BAD_AMQP_DATA, err);

    amqp_method_t method = {.id = (amqp_method_number_t)number_at(payload.bytes, 4)};
    recycle_amqp_pool(&receiver->pool);
    const amqp_bytes_t arguments = {payload.length - 4, (void *)(payload.bytes + 4)};
    if (!wire_check(receiver->broker, amqp_decode_method(method.id, &receiver->pool, arguments, &method.decoded), err))
        return false;
    if (method.id == AMQP_CONNECTION_CLOSE_METHOD)
        return wire_check_reply(receiver->broker, 0, (amqp_rpc_reply_t){AMQP_RESPONSE_SERVER_EXCEPTION, method, 0},
                                err);
    if (method.id == AMQP_CONNECTION_CLOSE_OK_METHOD)
        return wire_check(receiver->broker, AMQP_STATUS_CONNECTION_CLOSED, err);
    if (subscription)
        take_method(receiver, subscription, method);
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

static bool read_frames(struct receiver *receiver, struct error *err)
{
    for (size_t received = 1;
         received > 0 && receiver->batch.count < RECEIVER_BATCH && receiver->batch.bytes < BATCH_BYTES;) {
        const size_t held = receiver->input_end - receiver->input_start;
        const char *frame = held >= FRAMES_START ? receiver->input + receiver->input_start : NULL;
        const size_t size = frame ? number_at(frame + 3, 4) : 0;
        if (size > MAX_MESSAGE_BYTES)
            return wire_check(receiver->broker, AMQP_STATUS_BAD_AMQP_DATA, err);
        if (!frame || held < size + FRAMES_OVERHEAD) {
            if (!refill(receiver, size + FRAMES_OVERHEAD, &received, err))
                return false;
            continue;
        }
        receiver->input_start += size + FRAMES_OVERHEAD;
        if (!take_frame(receiver, frame[0], number_at(frame + 1, 2), (struct span){frame + FRAMES_START, size}, err))
            return false;
    }
    return true;
}

static int64_t heartbeat_ms(const struct receiver *receiver)
{
    return INT64_C(1000) * amqp_get_heartbeat(wire_of(receiver->broker));
}

bool receiver_idle(struct receiver *receiver, struct error *err)
{
    if (clock_now_ms() >= receiver->beat_at_ms) {
        receiver->beat_at_ms = clock_now_ms() + heartbeat_ms(receiver) / 2;
        frames_add_heartbeat(&receiver->frames);
    }
    return frames_send(&receiver->frames, receiver->broker, err);
}

bool receiver_collect(struct receiver *receiver, struct deliveries **batch, struct error *err)
{
    *batch = &receiver->batch;
    if (!read_frames(receiver, err))
        return false;
    const int64_t now_ms = clock_now_ms();
    if (receiver->batch.count == 0 && now_ms - receiver->heard_at_ms > 2 * heartbeat_ms(receiver))
        return wire_check(receiver->broker, AMQP_STATUS_HEARTBEAT_TIMEOUT, err);
    for (struct subscription *each = receiver->subscriptions; each < receiver->subscriptions + receiver->count;
         each++) {
        if (each->open_at_ms <= now_ms) {
            each->open_at_ms = NEVER;
            say(receiver, each, AMQP_CHANNEL_OPEN_METHOD, &(amqp_channel_open_t){0});
        }
    }
    return receiver_idle(receiver, err);
}

void receiver_say_goodbye(struct receiver *receiver)
{
    struct error err;
    frames_add_method(&receiver->frames, 0, AMQP_CONNECTION_CLOSE_METHOD,
                      &(amqp_connection_close_t){.reply_code = AMQP_REPLY_SUCCESS});
    const int64_t deadline_ms = clock_now_ms() + GOODBYE_MS;
    for (bool open = frames_send(&receiver->frames, receiver->broker, &err); open && clock_now_ms() < deadline_ms;) {
        poll(&(struct pollfd){.fd = broker_socket(receiver->broker), .events = POLLIN}, 1,
             clock_timeout_until(deadline_ms));
        empty_batch(&receiver->batch);
        open = read_frames(receiver, &err);
    }
}

bool receiver_ack(struct receiver *receiver, struct error *err)
{
    empty_batch(&receiver->batch);
    for (struct subscription *each = receiver->subscriptions; each < receiver->subscriptions + receiver->count;
         each++) {
        if (each->ack_through)
            say(receiver, each, AMQP_BASIC_ACK_METHOD, &(amqp_basic_ack_t){each->ack_through, true});
        each->ack_through = 0;
    }
    return frames_send(&receiver->frames, receiver->broker, err);
}
