#include "broker/sender.h"

#include <poll.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/socket.h>

#include "base/clock.h"
#include "base/memory.h"
#include "broker/envelope.h"

enum { MAX_TURN_BYTES = 128 * 1024 };

struct returned {
    struct short_text reply;
    struct short_text exchange;
    struct short_text routing_key;
};

struct sender {
    struct broker *broker;
    struct lanes *lanes;
    struct frames frames;
    struct envelopes envelopes;

    /* The message being written. */
    amqp_channel_t channel;
    struct span unsent;

    /* A close of that message's channel, which can be answered only after its last frame. */
    int close_code;
    struct short_text close_text;

    enum { CHANNEL_CLOSED, CHANNEL_OPEN, CHANNEL_RENEWING } state[LANES_MAX + 1];
    struct returned *returned[LANES_MAX + 1]; /* by channel, from a return until its properties arrive */
};

int sender_channel_limit(const struct broker *broker)
{
    const int limit = amqp_get_channel_max(wire_of(broker));
    return limit > 0 ? limit : LANES_MAX;
}

struct sender *sender_new(struct broker *broker, struct lanes *lanes, const struct settings *settings)
{
    struct sender *sender = xcalloc(1, sizeof *sender);
    sender->broker = broker;
    sender->lanes = lanes;
    envelopes_init(&sender->envelopes, settings);
    frames_init(&sender->frames, broker);
    return sender;
}

void sender_free(struct sender *sender)
{
    for (size_t i = 0; i < COUNT_OF(sender->returned); i++)
        free(sender->returned[i]);
    envelopes_destroy(&sender->envelopes);
    frames_destroy(&sender->frames);
    free(sender);
}

static void accept_close(struct sender *sender, amqp_channel_t channel, int code, const char *text)
{
    /* A close that crosses our own is about no event, and ours is still answered. */
    if (sender->state[channel] != CHANNEL_RENEWING) {
        sender->state[channel] = CHANNEL_CLOSED;
        lanes_closed(sender->lanes, channel, code, text);
    }
    frames_add_method(&sender->frames, channel, AMQP_CHANNEL_CLOSE_OK_METHOD, &(amqp_channel_close_ok_t){0});
}

static void open_channel(struct sender *sender, amqp_channel_t channel)
{
    if (sender->state[channel] == CHANNEL_OPEN) {
        sender->state[channel] = CHANNEL_RENEWING;
        frames_add_method(
            &sender->frames, channel, AMQP_CHANNEL_CLOSE_METHOD,
            &(amqp_channel_close_t){.reply_code = AMQP_REPLY_SUCCESS, .reply_text = amqp_cstring_bytes("")});
    } else {
        sender->state[channel] = CHANNEL_OPEN;
        frames_add_method(&sender->frames, channel, AMQP_CHANNEL_OPEN_METHOD, &(amqp_channel_open_t){0});
    }
}

static void take_step(struct sender *sender, struct step step, int64_t now_ms)
{
    sender->channel = (amqp_channel_t)step.channel;
    if (step.kind == STEP_OPEN_CHANNEL) {
        open_channel(sender, sender->channel);
        return;
    }
    enum cause cause;
    const char *problem =
        envelope_add(&sender->envelopes, &sender->frames, sender->channel, step.event, now_ms, &cause);
    if (problem)
        lanes_unsendable(sender->lanes, step, cause, problem);
    else
        sender->unsent = (struct span){step.event->text[EVENT_PAYLOAD], step.event->payload_length};
}

static void continue_message(struct sender *sender, size_t max_length)
{
    const size_t length = MIN(max_length, sender->unsent.length);
    frames_add_body(&sender->frames, sender->channel, sender->unsent.bytes, length);
    sender->unsent.bytes += length;
    sender->unsent.length -= length;
    if (sender->unsent.length == 0 && sender->close_code != 0) {
        accept_close(sender, sender->channel, sender->close_code, sender->close_text.text);
        sender->close_code = 0;
    }
}

/* Linux reports a socket writable while a third of its buffer is free. A turn can overshoot its allowance
 * by one frame of the same size, hence the eighth. */
static size_t allowance(int socket)
{
    int buffer_bytes = 0;
    socklen_t length = sizeof buffer_bytes;
    if (poll(&(struct pollfd){.fd = socket, .events = POLLOUT}, 1, 0) == 0)
        return 0;
    getsockopt(socket, SOL_SOCKET, SO_SNDBUF, &buffer_bytes, &length);
    return (size_t)MIN(MAX(buffer_bytes / 8, 1024), MAX_TURN_BYTES);
}

bool sender_write(struct sender *sender, bool may_start, enum sender_want *want, struct error *err)
{
    const size_t allowed = allowance(broker_socket(sender->broker));
    const int64_t now_ms = clock_now_ms();
    *want = allowed ? SENDER_AGAIN : SENDER_ROOM;
    while (sender->frames.length < allowed && *want == SENDER_AGAIN) {
        struct step step;
        if (sender->unsent.length > 0)
            continue_message(sender, MIN(allowed, sender->frames.max_payload));
        else if (may_start && (step = lanes_next(sender->lanes, now_ms)).kind != STEP_NONE)
            take_step(sender, step, now_ms);
        else
            *want = SENDER_IDLE;
    }
    return frames_send(&sender->frames, sender->broker, err);
}

static void note_return(struct sender *sender, amqp_channel_t channel, const amqp_basic_return_t *returned)
{
    if (!sender->returned[channel])
        sender->returned[channel] = xcalloc(1, sizeof(struct returned));
    *sender->returned[channel] = (struct returned){wire_text(returned->reply_text), wire_text(returned->exchange),
                                                   wire_text(returned->routing_key)};
}

/* An x-delayed-message exchange returns each message that it keeps for later, so every retry would be a duplicate. */
static bool take_returned(struct sender *sender, amqp_channel_t channel, const amqp_basic_properties_t *properties)
{
    const struct returned *returned = sender->returned[channel];
    if (!returned || !(properties->_flags & AMQP_BASIC_MESSAGE_ID_FLAG))
        return false;
    const bool delayed = *returned->exchange.text && envelope_asks_for_delay(properties);
    char *reason = delayed ? xasprintf("%s - exchange '%s' returned a message with an x-delay header. If its type is "
                                       "x-delayed-message, it delivers the message all the same: add it to "
                                       "broker.delayed_exchanges, and discard the event",
                                       returned->reply.text, returned->exchange.text)
                           : xasprintf("%s - exchange '%s' has no queue for routing key '%s'", returned->reply.text,
                                       returned->exchange.text, returned->routing_key.text);
    const bool matched =
        lanes_returned(sender->lanes, channel, (struct span){properties->message_id.bytes, properties->message_id.len},
                       delayed ? CAUSE_DELAYED : CAUSE_UNROUTABLE, reason);
    free(reason);
    return matched;
}

static void take_close(struct sender *sender, amqp_channel_t channel, const amqp_channel_close_t *close)
{
    if (channel == sender->channel && sender->unsent.length > 0) {
        sender->close_code = MAX(close->reply_code, 1);
        sender->close_text = wire_text(close->reply_text);
    } else {
        accept_close(sender, channel, close->reply_code, wire_text(close->reply_text).text);
    }
}

static void take_method(struct sender *sender, amqp_channel_t channel, amqp_method_t method)
{
    const amqp_basic_ack_t *ack = method.decoded;
    const amqp_basic_nack_t *nack = method.decoded;
    switch (method.id) {
    case AMQP_BASIC_ACK_METHOD:
        lanes_confirmed(sender->lanes, channel, ack->delivery_tag, ack->multiple, true);
        break;
    case AMQP_BASIC_NACK_METHOD:
        lanes_confirmed(sender->lanes, channel, nack->delivery_tag, nack->multiple, false);
        break;
    case AMQP_BASIC_RETURN_METHOD:
        note_return(sender, channel, method.decoded);
        break;
    case AMQP_CHANNEL_OPEN_OK_METHOD:
        frames_add_method(&sender->frames, channel, AMQP_CONFIRM_SELECT_METHOD, &(amqp_confirm_select_t){0});
        break;
    case AMQP_CONFIRM_SELECT_OK_METHOD:
        lanes_opened(sender->lanes, channel);
        break;
    case AMQP_CHANNEL_CLOSE_METHOD:
        take_close(sender, channel, method.decoded);
        break;
    case AMQP_CHANNEL_CLOSE_OK_METHOD:
        open_channel(sender, channel);
        break;
    default:
        break;
    }
}

static int take_frame(struct sender *sender, const amqp_frame_t *frame)
{
    if (frame->channel > LANES_MAX)
        return AMQP_STATUS_BAD_AMQP_DATA;
    if (frame->frame_type == AMQP_FRAME_METHOD)
        take_method(sender, frame->channel, frame->payload.method);
    if (frame->frame_type != AMQP_FRAME_HEADER)
        return AMQP_STATUS_OK;

    /* Going on after a return that cannot be matched would count its ack as a success. */
    return take_returned(sender, frame->channel, frame->payload.properties.decoded) ? AMQP_STATUS_OK
                                                                                    : AMQP_STATUS_BAD_AMQP_DATA;
}

bool sender_read(struct sender *sender, struct error *err)
{
    for (amqp_frame_t frame; wire_read(sender->broker, &frame, err);) {
        if (frame.frame_type == 0)
            return frames_send(&sender->frames, sender->broker, err);
        if (!wire_check(sender->broker, take_frame(sender, &frame), err))
            break;
    }
    return false;
}
