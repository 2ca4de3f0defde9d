#include "broker/envelope.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/memory.h"
#include "broker/table.h"

enum { CONTENT_HEADER_OVERHEAD = 20 };

static const struct {
    enum event_text text;
    amqp_flags_t flag;
    size_t offset;
} SHORT_STRINGS[] = {
    {EVENT_EXCHANGE, 0, offsetof(struct envelope, method.exchange)},
    {EVENT_ROUTING_KEY, 0, offsetof(struct envelope, method.routing_key)},
    {EVENT_MESSAGE_ID, AMQP_BASIC_MESSAGE_ID_FLAG, offsetof(struct envelope, properties.message_id)},
    {EVENT_TYPE, AMQP_BASIC_TYPE_FLAG, offsetof(struct envelope, properties.type)},
    {EVENT_CONTENT_TYPE, AMQP_BASIC_CONTENT_TYPE_FLAG, offsetof(struct envelope, properties.content_type)},
    {EVENT_CONTENT_ENCODING, AMQP_BASIC_CONTENT_ENCODING_FLAG, offsetof(struct envelope, properties.content_encoding)},
    {EVENT_CORRELATION_ID, AMQP_BASIC_CORRELATION_ID_FLAG, offsetof(struct envelope, properties.correlation_id)},
    {EVENT_REPLY_TO, AMQP_BASIC_REPLY_TO_FLAG, offsetof(struct envelope, properties.reply_to)},
};

void envelope_init(struct envelope *envelope, int frame_max)
{
    const size_t room = (size_t)frame_max - CONTENT_HEADER_OVERHEAD;
    *envelope = (struct envelope){.method.mandatory = true, .scratch = {room, xcalloc(room, 1)}};
    init_amqp_pool(&envelope->pool, 4096);
}

void envelope_destroy(struct envelope *envelope)
{
    json_decref(envelope->headers);
    empty_amqp_pool(&envelope->pool);
    free(envelope->scratch.bytes);
}

static const char *add_headers(struct envelope *envelope, const char *headers, enum cause *cause)
{
    json_decref(envelope->headers);
    recycle_amqp_pool(&envelope->pool);
    envelope->headers = json_loads(headers, 0, NULL);
    if (!envelope->headers || !table_from_json(envelope->headers, &envelope->pool, &envelope->properties.headers))
        return "the headers cannot be written as an AMQP table";
    envelope->properties._flags |= AMQP_BASIC_HEADERS_FLAG;

    *cause = CAUSE_TOO_LARGE;
    if (amqp_encode_properties(AMQP_BASIC_CLASS, &envelope->properties, envelope->scratch) < 0)
        return "the headers do not fit in one frame of the frame_max agreed with the broker";
    return NULL;
}

const char *envelope_fill(struct envelope *envelope, const struct event *event, int64_t now_ms, enum cause *cause)
{
    amqp_basic_properties_t *properties = &envelope->properties;
    properties->_flags = AMQP_BASIC_DELIVERY_MODE_FLAG | AMQP_BASIC_TIMESTAMP_FLAG;
    properties->delivery_mode = AMQP_DELIVERY_PERSISTENT;
    properties->timestamp = event->enqueued_at_us > 0 ? (uint64_t)event->enqueued_at_us / 1000000 : 0;

    *cause = CAUSE_INVALID;
    for (size_t i = 0; i < COUNT_OF(SHORT_STRINGS); i++) {
        const char *text = event->text[SHORT_STRINGS[i].text];
        if (!text)
            continue;
        amqp_bytes_t *field = (void *)((char *)envelope + SHORT_STRINGS[i].offset);
        *field = amqp_cstring_bytes(text);
        properties->_flags |= SHORT_STRINGS[i].flag;
        if (field->len > UINT8_MAX)
            return "a name or a property is longer than AMQP's limit of 255 bytes";
    }
    if (event->priority >= 0) {
        properties->_flags |= AMQP_BASIC_PRIORITY_FLAG;
        properties->priority = (uint8_t)event->priority;
    }
    if (event->expires_at_ms != NEVER) {
        (void)snprintf(envelope->expiration, sizeof envelope->expiration, "%" PRId64, event->expires_at_ms - now_ms);
        properties->_flags |= AMQP_BASIC_EXPIRATION_FLAG;
        properties->expiration = amqp_cstring_bytes(envelope->expiration);
    }
    return event->text[EVENT_HEADERS] ? add_headers(envelope, event->text[EVENT_HEADERS], cause) : NULL;
}
