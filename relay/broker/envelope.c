#include "broker/envelope.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "base/clock.h"
#include "base/json.h"
#include "base/memory.h"
#include "broker/redrive.h"
#include "broker/table.h"
#include "core/death.h"

enum { MAX_SHARD_HEADERS = 64, CLOUDEVENTS_ATTRIBUTES = 6 };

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

static const char BAD_HEADERS[] = "the headers cannot be written as an AMQP table";

static bool set_text_properties(amqp_basic_properties_t *properties, const struct event *event, bool only_id)
{
    for (size_t i = 0; i < COUNT_OF(TEXT_PROPERTIES); i++) {
        const char *text = event->text[TEXT_PROPERTIES[i].text];
        if (!text || (only_id && TEXT_PROPERTIES[i].text != EVENT_MESSAGE_ID))
            continue;
        amqp_bytes_t *field = (void *)((char *)properties + TEXT_PROPERTIES[i].offset);
        *field = amqp_cstring_bytes(text);
        properties->_flags |= TEXT_PROPERTIES[i].flag;
        if (field->len > UINT8_MAX)
            return false;
    }
    return true;
}

static const char *join(amqp_pool_t *pool, const char *start, const char *end)
{
    char *text = must(amqp_pool_alloc(pool, strlen(start) + strlen(end) + 1));
    stpcpy(stpcpy(text, start), end);
    return text;
}

/* RFC 3339, or NULL for a time that it cannot express. */
static const char *time_text(amqp_pool_t *pool, int64_t unix_us)
{
    enum { TIME_BYTES = 40 };
    struct tm parts;
    if (unix_us < 0 || !gmtime_r(&(time_t){unix_us / 1000000}, &parts) || parts.tm_year > 9999 - 1900)
        return NULL;
    char *text = must(amqp_pool_alloc(pool, TIME_BYTES));
    const size_t length = strftime(text, TIME_BYTES, "%FT%T", &parts);
    (void)snprintf(text + length, TIME_BYTES - length, ".%06dZ", (int)(unix_us % 1000000));
    return text;
}

/* CloudEvents' AMQP binding has two prefixes, but allows only one in a message. */
static const char *cloudevents_prefix(const struct settings *settings, const amqp_table_t *headers)
{
    static const char COLON[] = "cloudEvents:";
    for (int i = 0; i < headers->num_entries && strcmp(settings->cloudevents_prefix, "cloudEvents_") == 0; i++) {
        const amqp_bytes_t name = headers->entries[i].key;
        if (name.len >= strlen(COLON) && memcmp(name.bytes, COLON, strlen(COLON)) == 0)
            return COLON;
    }
    return settings->cloudevents_prefix;
}

/* The binary content mode. */
static void add_cloudevents(struct envelopes *envelopes, const struct event *event, amqp_table_t *headers)
{
    static const char STRUCTURED[] = "application/cloudevents";
    const char *const *text = event->text;
    if (text[EVENT_CONTENT_TYPE] && strncasecmp(text[EVENT_CONTENT_TYPE], STRUCTURED, strlen(STRUCTURED)) == 0)
        return;

    const char *prefix = cloudevents_prefix(envelopes->settings, headers);
    const char *route = *text[EVENT_ROUTING_KEY] ? text[EVENT_ROUTING_KEY] : text[EVENT_EXCHANGE];
    const struct {
        const char *name;
        const char *value;
    } attributes[CLOUDEVENTS_ATTRIBUTES] = {
        {"specversion", "1.0"},
        {"id", text[EVENT_MESSAGE_ID]},
        {"source", envelopes->settings->cloudevents_source},
        {"type", text[EVENT_TYPE] && *text[EVENT_TYPE] ? text[EVENT_TYPE] : route},
        {"time", time_text(&envelopes->pool, event->enqueued_at_us)},
        {"partitionkey", text[EVENT_ORDERING_KEY]},
    };
    for (size_t i = 0; i < COUNT_OF(attributes); i++) {
        if (attributes[i].value && *attributes[i].value)
            table_put(headers, join(&envelopes->pool, prefix, attributes[i].name), table_text(attributes[i].value));
    }
}

/* Adds the ordering key, for the consumer's inbox, CloudEvents, and the shard in each sharded queue in reach.
 * The user's header of the same name wins. It leaves room for one more. */
static void stamp(struct envelopes *envelopes, const struct event *event, amqp_table_t *headers)
{
    const struct settings *settings = envelopes->settings;
    const char *key = event->text[EVENT_ORDERING_KEY];
    int64_t shard_counts[MAX_SHARD_HEADERS];
    const size_t count =
        topology_shard_counts(&settings->topology, event->text[EVENT_EXCHANGE], shard_counts, COUNT_OF(shard_counts));

    const int room = headers->num_entries + (int)count + 2 + CLOUDEVENTS_ATTRIBUTES;
    amqp_table_t roomy = table_with_room(&envelopes->pool, room);
    for (int i = 0; i < headers->num_entries; i++) {
        /* A consumer that passes on the headers of one message must not pass on its end. */
        if (!entry_is_named(&headers->entries[i], EXPIRES_HEADER))
            roomy.entries[roomy.num_entries++] = headers->entries[i];
    }
    *headers = roomy;
    if (key && *settings->key_header)
        table_put(headers, settings->key_header, table_text(key));
    if (*settings->cloudevents_source)
        add_cloudevents(envelopes, event, headers);
    for (size_t i = 0; i < count; i++) {
        enum { NAME_BYTES = 32 };
        char *name = must(amqp_pool_alloc(&envelopes->pool, NAME_BYTES));
        (void)snprintf(name, NAME_BYTES, SHARD_HEADER_FORMAT, (int)shard_counts[i]);
        const int32_t shard = shard_of(key ? key : event->text[EVENT_MESSAGE_ID], shard_counts[i]);
        table_put(headers, name, (amqp_field_value_t){AMQP_FIELD_KIND_I32, {.i32 = shard}});
    }
}

static void set_expiry(amqp_pool_t *pool, int64_t left_ms, amqp_basic_properties_t *properties)
{
    enum { NUMBER_BYTES = 24 };
    table_put(&properties->headers, EXPIRES_HEADER,
              (amqp_field_value_t){AMQP_FIELD_KIND_I64, {.i64 = clock_unix_ms() + left_ms}});
    if ((properties->_flags & AMQP_BASIC_EXPIRATION_FLAG) &&
        strtoll(wire_text(properties->expiration).text, NULL, 10) < left_ms)
        return;
    char *ttl = must(amqp_pool_alloc(pool, NUMBER_BYTES));
    (void)snprintf(ttl, NUMBER_BYTES, "%" PRId64, left_ms);
    properties->_flags |= AMQP_BASIC_EXPIRATION_FLAG;
    properties->expiration = amqp_cstring_bytes(ttl);
}

/* The properties may borrow from *headers, which the caller frees. */
static const char *fill(struct envelopes *envelopes, const struct event *event, json_t **headers, int64_t now_ms,
                        amqp_basic_properties_t *properties)
{
    amqp_pool_t *pool = &envelopes->pool;
    *properties = (amqp_basic_properties_t){
        ._flags = AMQP_BASIC_TIMESTAMP_FLAG | (event->priority >= 0 ? AMQP_BASIC_PRIORITY_FLAG : 0),
        .timestamp = event->enqueued_at_us > 0 ? (uint64_t)event->enqueued_at_us / 1000000 : 0,
        .priority = (uint8_t)event->priority,
    };
    if (!event->text[EVENT_PAYLOAD])
        return "its row in outbox.message is missing";
    const char *text = event->text[EVENT_HEADERS];
    amqp_table_t from_json = {0};
    const bool needs_parser = text && (event->text[EVENT_PROPERTIES] || !table_from_plain_json(text, pool, &from_json));
    *headers = needs_parser ? json_from_database(text, &(struct error){0}) : NULL;
    const bool restored = event->text[EVENT_PROPERTIES] && redrive_restore(pool, event, *headers, properties);
    if (needs_parser && !table_from_json(*headers, pool, &from_json))
        return BAD_HEADERS;
    if (event->text[EVENT_PROPERTIES]) {
        redrive_add_headers(pool, event, from_json, &properties->headers);
    } else {
        properties->headers = from_json;
        stamp(envelopes, event, &properties->headers);
    }
    if (event->expires_at_ms != NEVER)
        set_expiry(pool, event->expires_at_ms - now_ms, properties);

    properties->_flags |= AMQP_BASIC_DELIVERY_MODE_FLAG;
    properties->delivery_mode = AMQP_DELIVERY_PERSISTENT;
    if (event->text[EVENT_HEADERS] || properties->headers.num_entries > 0)
        properties->_flags |= AMQP_BASIC_HEADERS_FLAG;
    return set_text_properties(properties, event, restored) ? NULL : TOO_LONG;
}

bool envelope_asks_for_delay(const amqp_basic_properties_t *properties)
{
    const amqp_field_value_t *delay =
        properties->_flags & AMQP_BASIC_HEADERS_FLAG ? table_find(&properties->headers, "x-delay") : NULL;
    const double delay_ms = delay ? table_number(delay) : 0;
    return delay_ms >= 1 && delay_ms <= UINT32_MAX;
}

static const char *exchange_for(struct envelopes *envelopes, const struct event *event)
{
    char *redrive = event->text[EVENT_PROPERTIES] && !*event->text[EVENT_EXCHANGE]
                        ? topology_redrive_exchange(&envelopes->settings->topology, event->text[EVENT_ROUTING_KEY])
                        : NULL;
    const char *exchange = redrive ? join(&envelopes->pool, redrive, "") : event->text[EVENT_EXCHANGE];
    free(redrive);
    return exchange;
}

static const char *add_frames(struct envelopes *envelopes, struct frames *frames, amqp_channel_t channel,
                              const struct event *event, amqp_basic_properties_t *properties, enum cause *cause)
{
    /* An exchange that delays a message knows no route for it yet, and would return it. */
    const bool delayed = names_include(envelopes->settings->broker.delayed_exchanges, event->text[EVENT_EXCHANGE]) &&
                         envelope_asks_for_delay(properties);
    amqp_basic_publish_t publish = {.exchange = amqp_cstring_bytes(exchange_for(envelopes, event)),
                                    .routing_key = amqp_cstring_bytes(event->text[EVENT_ROUTING_KEY]),
                                    .mandatory = !delayed};
    const size_t length_before = frames->length;
    if (!frames_add_method(frames, channel, AMQP_BASIC_PUBLISH_METHOD, &publish))
        return TOO_LONG;
    if (frames_add_header(frames, channel, event->payload_length, properties))
        return NULL;
    frames->length = length_before;
    *cause = CAUSE_TOO_LARGE;
    return "the headers do not fit in one frame of the frame_max agreed with the broker";
}

void envelopes_init(struct envelopes *envelopes, const struct settings *settings)
{
    envelopes->settings = settings;
    init_amqp_pool(&envelopes->pool, 4096);
}

void envelopes_destroy(struct envelopes *envelopes)
{
    empty_amqp_pool(&envelopes->pool);
}

const char *envelope_add(struct envelopes *envelopes, struct frames *frames, amqp_channel_t channel,
                         const struct event *event, int64_t now_ms, enum cause *cause)
{
    recycle_amqp_pool(&envelopes->pool);
    json_t *headers = NULL;
    amqp_basic_properties_t properties;
    const char *problem = fill(envelopes, event, &headers, now_ms, &properties);
    *cause = CAUSE_INVALID;
    if (!problem)
        problem = add_frames(envelopes, frames, channel, event, &properties, cause);
    json_decref(headers);
    return problem;
}
