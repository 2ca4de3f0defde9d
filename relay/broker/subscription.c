#include "broker/subscription.h"

#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/memory.h"
#include "broker/table.h"

enum { PREFETCH = 2000 }; /* the most that a quorum queue allows */

static const char CONSUMER_TAG[] = "outbox-relay";

static void say(const struct subscription *subscription, amqp_method_number_t method, void *arguments)
{
    frames_add_method(subscription->out, subscription->channel, method, arguments);
}

void subscription_open(struct subscription *subscription)
{
    subscription->state = SUBSCRIPTION_OPENING;
    say(subscription, AMQP_CHANNEL_OPEN_METHOD, &(amqp_channel_open_t){0});
}

static void declare(const struct subscription *subscription)
{
    /* Durable, because RabbitMQ 4.3 refuses others; classic, whatever the vhost's default. */
    amqp_table_entry_t type = {amqp_cstring_bytes("x-queue-type"), table_text("classic")};
    say(subscription, AMQP_QUEUE_DECLARE_METHOD,
        &(amqp_queue_declare_t){.queue = amqp_cstring_bytes(subscription->queue),
                                .durable = true,
                                .auto_delete = true,
                                .arguments = {1, &type}});
}

/* A stream would skip what came while no relay ran. It alone refuses a priority, even the usual one. */
static void consume(struct subscription *subscription)
{
    amqp_table_entry_t priority = {amqp_cstring_bytes("x-priority"), {AMQP_FIELD_KIND_I32, {.i32 = 0}}};
    subscription->state = SUBSCRIPTION_CONSUMING;
    say(subscription, AMQP_BASIC_CONSUME_METHOD,
        &(amqp_basic_consume_t){.queue = amqp_cstring_bytes(subscription->queue),
                                .consumer_tag = amqp_cstring_bytes(CONSUMER_TAG),
                                .arguments = {1, &priority}});
}

void subscription_cancel(struct subscription *subscription)
{
    if (subscription->state == SUBSCRIPTION_OPENING) {
        subscription->state = SUBSCRIPTION_CANCELLED;
    } else if (subscription->state == SUBSCRIPTION_CONSUMING) {
        subscription->state = SUBSCRIPTION_CANCELLING;
        say(subscription, AMQP_BASIC_CANCEL_METHOD,
            &(amqp_basic_cancel_t){.consumer_tag = amqp_cstring_bytes(CONSUMER_TAG)});
    }
}

/* The broker does not time a delivery that has been acknowledged in a transaction, yet takes it back like any other
 * if that never commits. This one never does: subscription_ack begins by rolling it back. */
void subscription_stop_clock(struct subscription *subscription)
{
    if (subscription->state != SUBSCRIPTION_CONSUMING && !subscription->transactional)
        return;
    if (!subscription->transactional)
        say(subscription, AMQP_TX_SELECT_METHOD, &(amqp_tx_select_t){0});
    subscription->transactional = true;
    say(subscription, AMQP_BASIC_ACK_METHOD, &(amqp_basic_ack_t){.multiple = true});
}

void subscription_ack(struct subscription *subscription)
{
    if (!subscription->ack_through)
        return;
    if (subscription->transactional)
        say(subscription, AMQP_TX_ROLLBACK_METHOD, &(amqp_tx_rollback_t){0});
    say(subscription, AMQP_BASIC_ACK_METHOD, &(amqp_basic_ack_t){subscription->ack_through, true});
    subscription->ack_through = 0;
    if (subscription->transactional) {
        say(subscription, AMQP_TX_COMMIT_METHOD, &(amqp_tx_commit_t){0});
        subscription_stop_clock(subscription);
    }
}

/* What the channel had delivered is back in its queue, and its tags mean nothing any more. */
static void lose(struct subscription *subscription, const char *reason)
{
    if (!subscription->complained && !subscription->declares)
        log_warn("cannot_consume", LOG_STR("queue", subscription->queue), LOG_STR("reason", reason));
    subscription->complained = true;
    subscription->transactional = false;
    subscription->ack_through = 0;
    free(subscription->partial);
    subscription->partial = NULL;
}

static void take_close(struct subscription *subscription, const amqp_channel_close_t *close)
{
    struct short_text reason = wire_text(close->reply_text);
    if (strstr(reason.text, "rabbit_stream_queue"))
        reason = (struct short_text){"it is a stream, which does not keep a consumer's place; use a quorum queue"};
    lose(subscription, reason.text);
    subscription->refusal = close->reply_code == AMQP_NOT_FOUND ? (struct short_text){""} : reason;
    say(subscription, AMQP_CHANNEL_CLOSE_OK_METHOD, &(amqp_channel_close_ok_t){0});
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

bool subscription_take_method(struct subscription *subscription, amqp_method_t method)
{
    switch (method.id) {
    case AMQP_CHANNEL_OPEN_OK_METHOD:
        if (subscription->declares)
            declare(subscription);
        else
            say(subscription, AMQP_BASIC_QOS_METHOD, &(amqp_basic_qos_t){.prefetch_count = PREFETCH});
        return true;
    case AMQP_QUEUE_DECLARE_OK_METHOD:
    case AMQP_BASIC_QOS_OK_METHOD:
        if (subscription->state == SUBSCRIPTION_OPENING)
            consume(subscription);
        return true;
    case AMQP_BASIC_CONSUME_OK_METHOD:
        subscription->complained = false;
        *subscription->refusal.text = '\0';
        if (!subscription->declares)
            log_info("consuming", LOG_STR("queue", subscription->queue));
        return true;
    case AMQP_BASIC_DELIVER_METHOD:
        take_deliver(subscription, method.decoded);
        return true;
    case AMQP_BASIC_CANCEL_OK_METHOD:
        if (subscription->state == SUBSCRIPTION_CANCELLING)
            subscription->state = SUBSCRIPTION_CANCELLED;
        return true;
    case AMQP_BASIC_CANCEL_METHOD:
        lose(subscription, "the broker cancelled the consumer, as it does when a queue is deleted");
        subscription->state = SUBSCRIPTION_CLOSING;
        say(subscription, AMQP_CHANNEL_CLOSE_METHOD, &(amqp_channel_close_t){.reply_code = AMQP_REPLY_SUCCESS});
        return false;
    case AMQP_CHANNEL_CLOSE_METHOD:
        take_close(subscription, method.decoded);
        /* fall through */
    case AMQP_CHANNEL_CLOSE_OK_METHOD:
        subscription->state = SUBSCRIPTION_CLOSED;
        subscription->closed_at_ms = clock_now_ms();
        return false;
    default:
        return true;
    }
}

static struct span place(char **next, const void *bytes, size_t length)
{
    const struct span placed = {*next, length};
    *next = mempcpy(*next, bytes, length);
    return placed;
}

bool subscription_take_content(struct subscription *subscription, int type, struct span payload, struct message **whole)
{
    *whole = NULL;
    if (type == AMQP_FRAME_HEADER) {
        if (subscription->partial || payload.length < FRAMES_HEADER_START ||
            frames_number_at(payload.bytes + 4, 8) > SUBSCRIPTION_MAX_MESSAGE_BYTES)
            return false;
        subscription->body_missing = frames_number_at(payload.bytes + 4, 8);
        const size_t *lengths = subscription->route_length;
        struct message *message = subscription->partial =
            must(malloc(sizeof *message + lengths[0] + lengths[1] + payload.length + subscription->body_missing));
        char *next = (char *)(message + 1);
        *message = (struct message){.source = subscription->channel - 1U, .tag = subscription->tag};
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
        *whole = subscription->partial;
        subscription->partial = NULL;
    }
    return true;
}
