#include "broker/envelope.h"

#include <inttypes.h>

#include "base/clock.h"
#include "broker/table.h"

static const struct {
    enum event_text text;
    amqp_flags_t flag;
    size_t offset;
} TEXT_PROPERTIES[] = {
    {EVENT_MESSAGE_ID, AMQP_BASIC_MESSAGE_ID_FLAG, offsetof(amqp_basic_properties_t, message_id)},
    {EVENT_TYPE, AMQP_BASIC_TYPE_FLAG, offsetof(amqp_basic_properties_t, type)},
    {EVENT_CONTENT_TYPE, AMQP_BASIC_CONTENT_TYPE_FLAG, offsetof(amqp_basic_properties_t, content_type)},
    {EVENT_CONTENT_ENCODING, AMQP_BASIC_CONTENT_ENCODING_FLAG, offsetof(amqp_basic_properties_t, content_encoding)},
    {EVENT_CORRELATION_ID, AMQP_BASIC_CORRELATION_ID_FLAG, offsetof(amqp_basic_properties_t, correlation_id)},
    {EVENT_REPLY_TO, AMQP_BASIC_REPLY_TO_FLAG, offsetof(amqp_basic_properties_t, reply_to)},
};

static const char TOO_LONG[] = "a name or a property is longer than AMQP's limit of 255 bytes";

static bool set_text_properties(amqp_basic_properties_t *properties, const struct event *event)
{
    for (size_t i = 0; i < COUNT_OF(TEXT_PROPERTIES); i++) {
        const char *text = event->text[TEXT_PROPERTIES[i].text];
        if (!text)
            continue;
        amqp_bytes_t *field = (void *)((char *)properties + TEXT_PROPERTIES[i].offset);
        *field = amqp_cstring_bytes(text);
        properties->_flags |= TEXT_PROPERTIES[i].flag;
        if (field->len > UINT8_MAX)
            return false;
    }
    return true;
}

static const char *add_frames(struct frames *frames, amqp_channel_t channel, const struct event *event,
                              amqp_basic_properties_t *properties, enum cause *cause)
{
    amqp_basic_publish_t publish = {.exchange = amqp_cstring_bytes(event->text[EVENT_EXCHANGE]),
                                    .routing_key = amqp_cstring_bytes(event->text[EVENT_ROUTING_KEY]),
                                    .mandatory = true};
    const size_t length_before = frames->length;
    if (!set_text_properties(properties, event) ||
        !frames_add_method(frames, channel, AMQP_BASIC_PUBLISH_METHOD, &publish))
        return TOO_LONG;
    if (frames_add_header(frames, channel, event->payload_length, properties))
        return NULL;
    frames->length = length_before;
    *cause = CAUSE_TOO_LARGE;
    return "the headers do not fit in one frame of the frame_max agreed with the broker";
}

const char *envelope_add(struct frames *frames, amqp_channel_t channel, const struct event *event, int64_t now_ms,
                         enum cause *cause)
{
    amqp_basic_properties_t properties = {
        ._flags = AMQP_BASIC_DELIVERY_MODE_FLAG | AMQP_BASIC_TIMESTAMP_FLAG,
        .delivery_mode = AMQP_DELIVERY_PERSISTENT,
        .timestamp = event->enqueued_at_us > 0 ? (uint64_t)event->enqueued_at_us / 1000000 : 0,
    };
    if (event->priority >= 0) {
        properties._flags |= AMQP_BASIC_PRIORITY_FLAG;
        properties.priority = (uint8_t)event->priority;
    }
    char ttl[24];
    if (event->expires_at_ms != NEVER) {
        (void)snprintf(ttl, sizeof ttl, "%" PRId64, event->expires_at_ms - now_ms);
        properties._flags |= AMQP_BASIC_EXPIRATION_FLAG;
        properties.expiration = amqp_cstring_bytes(ttl);
    }

    *cause = CAUSE_INVALID;
    if (!event->text[EVENT_HEADERS])
        return add_frames(frames, channel, event, &properties, cause);

    amqp_pool_t pool;
    init_amqp_pool(&pool, 1024);
    json_t *headers = json_loads(event->text[EVENT_HEADERS], 0, NULL);
    properties._flags |= AMQP_BASIC_HEADERS_FLAG;
    const char *problem = table_from_json(headers, &pool, &properties.headers)
                              ? add_frames(frames, channel, event, &properties, cause)
                              : "the headers cannot be written as an AMQP table";
    json_decref(headers);
    empty_amqp_pool(&pool);
    return problem;
}
