#include "broker/sender.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/param.h>

#include "base/clock.h"
#include "base/memory.h"
#include "broker/envelope.h"

enum { FRAME_OVERHEAD = 8, ENVELOPE_BYTES = 256 };

struct sender {
    struct broker *broker;
    amqp_connection_state_t wire;
    struct lanes *lanes;
    struct envelope envelope;

    /* The message being written. */
    amqp_channel_t channel;
    struct span unsent;

    /* A close of that message's channel, which can be answered only after its last frame. */
    int close_code;
    struct short_text close_text;

    char *return_reason[LANES_MAX + 1]; /* by channel, from a return until its properties arrive */
};

int sender_channel_limit(const struct broker *broker)
{
    const int limit = amqp_get_channel_max(wire_of(broker));
    return limit > 0 ? limit : LANES_MAX;
}

struct sender *sender_new(struct broker *broker, struct lanes *lanes)
{
    struct sender *sender = xcalloc(1, sizeof *sender);
    sender->broker = broker;
    sender->wire = wire_of(broker);
    sender->lanes = lanes;
    envelope_init(&sender->envelope, amqp_get_frame_max(sender->wire));
    return sender;
}

void sender_free(struct sender *sender)
{
    for (size_t i = 0; i < COUNT_OF(sender->return_reason); i++)
        free(sender->return_reason[i]);
    envelope_destroy(&sender->envelope);
    free(sender);
}

static int accept_close(struct sender *sender, amqp_channel_t channel, int code, const char *text)
{
    lanes_closed(sender->lanes, channel, code, text);
    return amqp_send_method(sender->wire, channel, AMQP_CHANNEL_CLOSE_OK_METHOD, &(amqp_channel_close_ok_t){0});
}

static int open_channel(struct sender *sender, amqp_channel_t channel)
{
    return amqp_send_method(sender->wire, channel, AMQP_CHANNEL_OPEN_METHOD, &(amqp_channel_open_t){0});
}

static int start_message(struct sender *sender, struct step step, int64_t now_ms)
{
    enum cause cause;
    const char *problem = envelope_fill(&sender->envelope, step.event, now_ms, &cause);
    if (problem) {
        lanes_unsendable(sender->lanes, step, cause, problem);
        return AMQP_STATUS_OK;
    }

    sender->channel = (amqp_channel_t)step.channel;
    sender->unsent = (struct span){step.event->text[EVENT_PAYLOAD], step.event->payload_length};
    amqp_frame_t header = {.frame_type = AMQP_FRAME_HEADER, .channel = sender->channel};
    header.payload.properties.class_id = AMQP_BASIC_CLASS;
    header.payload.properties.body_size = sender->unsent.length;
    header.payload.properties.decoded = &sender->envelope.properties;
    const int status =
        amqp_send_method(sender->wire, sender->channel, AMQP_BASIC_PUBLISH_METHOD, &sender->envelope.method);
    return status < 0 ? status : amqp_send_frame(sender->wire, &header);
}

static int continue_message(struct sender *sender, size_t length)
{
    amqp_frame_t body = {.frame_type = AMQP_FRAME_BODY, .channel = sender->channel};
    body.payload.body_fragment = (amqp_bytes_t){length, (void *)sender->unsent.bytes};
    sender->unsent.bytes += length;
    sender->unsent.length -= length;
    const int status = amqp_send_frame(sender->wire, &body);
    if (status < 0 || sender->unsent.length > 0 || sender->close_code == 0)
        return status;
    const int code = sender->close_code;
    sender->close_code = 0;
    return accept_close(sender, sender->channel, code, sender->close_text.text);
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
    return (size_t)MAX(buffer_bytes / 8, 1024);
}

static void cork(int socket, int on)
{
    setsockopt(socket, IPPROTO_TCP, TCP_CORK, &on, sizeof on);
}

bool sender_write(struct sender *sender, bool may_start, enum sender_want *want, struct error *err)
{
    const int socket = broker_socket(sender->broker);
    const size_t allowed = allowance(socket);
    const size_t piece = MIN(allowed, (size_t)amqp_get_frame_max(sender->wire) - FRAME_OVERHEAD);
    const int64_t now_ms = clock_now_ms();
    int status = AMQP_STATUS_OK;

    *want = allowed ? SENDER_AGAIN : SENDER_ROOM;
    cork(socket, true);
    for (size_t written = 0; written < allowed && status >= 0;) {
        if (sender->unsent.length > 0) {
            const size_t length = MIN(piece, sender->unsent.length);
            status = continue_message(sender, length);
            written += length;
            continue;
        }
        const struct step step = may_start ? lanes_next(sender->lanes, now_ms) : (struct step){.kind = STEP_NONE};
        if (step.kind == STEP_NONE) {
            *want = SENDER_IDLE;
            break;
        }
        status = step.kind == STEP_PUBLISH ? start_message(sender, step, now_ms)
                                           : open_channel(sender, (amqp_channel_t)step.channel);
        written += ENVELOPE_BYTES + (step.event && step.event->text[EVENT_HEADERS] ? step.event->size : 0);
    }
    cork(socket, false);
    return wire_check(sender->broker, status, err);
}

static void note_return(struct sender *sender, amqp_channel_t channel, const amqp_basic_return_t *returned)
{
    free(sender->return_reason[channel]);
    sender->return_reason[channel] =
        xasprintf("%s - exchange '%s' has no queue for routing key '%s'", wire_text(returned->reply_text).text,
                  wire_text(returned->exchange).text, wire_text(returned->routing_key).text);
}

static int take_close(struct sender *sender, amqp_channel_t channel, const amqp_channel_close_t *close)
{
    if (channel != sender->channel || sender->unsent.length == 0)
        return accept_close(sender, channel, close->reply_code, wire_text(close->reply_text).text);
    sender->close_code = MAX(close->reply_code, 1);
    sender->close_text = wire_text(close->reply_text);
    return AMQP_STATUS_OK;
}

static int take_method(struct sender *sender, amqp_channel_t channel, amqp_method_t method)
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
        return amqp_send_method(sender->wire, channel, AMQP_CONFIRM_SELECT_METHOD, &(amqp_confirm_select_t){0});
    case AMQP_CONFIRM_SELECT_OK_METHOD:
        lanes_opened(sender->lanes, channel);
        break;
    case AMQP_CHANNEL_CLOSE_METHOD:
        return take_close(sender, channel, method.decoded);
    default:
        break;
    }
    return AMQP_STATUS_OK;
}

static int take_frame(struct sender *sender, const amqp_frame_t *frame)
{
    if (frame->channel > LANES_MAX)
        return AMQP_STATUS_BAD_AMQP_DATA;
    if (frame->frame_type == AMQP_FRAME_METHOD)
        return take_method(sender, frame->channel, frame->payload.method);
    if (frame->frame_type != AMQP_FRAME_HEADER)
        return AMQP_STATUS_OK;

    /* Going on after a return that cannot be matched would count its ack as a success. */
    const amqp_basic_properties_t *properties = frame->payload.properties.decoded;
    const bool matched = sender->return_reason[frame->channel] && (properties->_flags & AMQP_BASIC_MESSAGE_ID_FLAG) &&
                         lanes_returned(sender->lanes, frame->channel,
                                        (struct span){properties->message_id.bytes, properties->message_id.len},
                                        sender->return_reason[frame->channel]);
    return matched ? AMQP_STATUS_OK : AMQP_STATUS_BAD_AMQP_DATA;
}

bool sender_read(struct sender *sender, struct error *err)
{
    for (amqp_frame_t frame; wire_read(sender->broker, &frame, err);) {
        if (frame.frame_type == 0)
            return true;
        if (!wire_check(sender->broker, take_frame(sender, &frame), err))
            break;
    }
    return false;
}
