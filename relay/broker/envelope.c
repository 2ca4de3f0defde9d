#include "broker/envelope.h"

#include <inttypes.h>
#include <string.h>
#include <time.h>

#include "base/clock.h"
#include "base/memory.h"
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

static bool set_text_properties(amqp_basic_properties_t *properties, const struct event *event)
{
    for (size_t i = 0; i < COUNT_OF(TEXT_PROPERTIES); i++) {
        const char *text = event->text[TEXT_PROPERTIES[i].text];
        if (!text || (event->text[EVENT_PROPERTIES] && TEXT_PROPERTIES[i].text != EVENT_MESSAGE_ID))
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

static bool is_named(const amqp_table_entry_t *entry, const char *prefix, bool whole)
{
    const size_t length = strlen(prefix);
    return (whole ? entry->key.len == length : entry->key.len >= length) &&
           memcmp(entry->key.bytes, prefix, length) == 0;
}

static amqp_table_t table_with_room(amqp_pool_t *pool, int room)
{
    return (amqp_table_t){0, must(amqp_pool_alloc(pool, (size_t)room * sizeof(amqp_table_entry_t)))};
}

/* A header of the user's with the same name stays as it is. */
static void put(amqp_table_t *table, const char *name, amqp_field_value_t value)
{
    int i = 0;
    while (i < table->num_entries && !is_named(&table->entries[i], name, true))
        i++;
    if (i == table->num_entries)
        table->entries[table->num_entries++] = (amqp_table_entry_t){amqp_cstring_bytes(name), value};
}

/* A dead letter goes out again with the properties that it came with, so that they keep types which JSON
 * lacks. Only its first route comes from the stored headers. */
static bool take_dead_letter(amqp_pool_t *pool, const struct event *event, amqp_table_t stored,
                             amqp_basic_properties_t *properties)
{
    const struct span raw = {event->text[EVENT_PROPERTIES], event->properties_length};
    void *decoded;
    if (!properties_are_sound(raw) ||
        amqp_decode_properties(AMQP_BASIC_CLASS, pool, (amqp_bytes_t){raw.length, (void *)raw.bytes}, &decoded) < 0)
        return false;
    *properties = *(const amqp_basic_properties_t *)decoded;
    const amqp_table_t old = properties->_flags & AMQP_BASIC_HEADERS_FLAG ? properties->headers : amqp_empty_table;
    /* The broker would refuse another user's id. */
    properties->_flags &= ~(amqp_flags_t)(AMQP_BASIC_USER_ID_FLAG | AMQP_BASIC_EXPIRATION_FLAG);

    amqp_table_t *headers = &properties->headers;
    *headers = table_with_room(pool, old.num_entries + stored.num_entries + 1);
    for (int i = 0; i < old.num_entries; i++) {
        const amqp_table_entry_t *entry = &old.entries[i];
        if (!header_dies_with_message(entry->key.bytes, entry->key.len) &&
            !is_named(entry, ORIGIN_HEADER_PREFIX, false))
            headers->entries[headers->num_entries++] = *entry;
    }
    for (int i = 0; i < stored.num_entries; i++) {
        if (is_named(&stored.entries[i], ORIGIN_HEADER_PREFIX, false))
            headers->entries[headers->num_entries++] = stored.entries[i];
    }
    put(headers, REDRIVES_HEADER, (amqp_field_value_t){AMQP_FIELD_KIND_I32, {.i32 = event->charged_attempts}});
    return true;
}

static amqp_field_value_t text_field(const char *text)
{
    return (amqp_field_value_t){AMQP_FIELD_KIND_UTF8, {.bytes = amqp_cstring_bytes(text)}};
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

/* The binary content mode of CloudEvents' AMQP binding. It allows two separators, but only one in a message. */
static void add_cloudevents(struct envelopes *envelopes, const struct event *event, amqp_table_t *headers)
{
#define NAMES(attribute)                                   \
    {                                                      \
        "cloudEvents_" attribute, "cloudEvents:" attribute \
    }
    static const char STRUCTURED[] = "application/cloudevents";
    const char *const *text = event->text;
    if (strncasecmp(text[EVENT_CONTENT_TYPE], STRUCTURED, strlen(STRUCTURED)) == 0)
        return;
    bool uses_colons = false;
    for (int i = 0; i < headers->num_entries; i++)
        uses_colons |= is_named(&headers->entries[i], "cloudEvents:", false);

    const char *route = *text[EVENT_ROUTING_KEY] ? text[EVENT_ROUTING_KEY] : text[EVENT_EXCHANGE];
    const struct {
        const char *names[2];
        const char *value;
    } attributes[CLOUDEVENTS_ATTRIBUTES] = {
        {NAMES("specversion"), "1.0"},
        {NAMES("id"), text[EVENT_MESSAGE_ID]},
        {NAMES("source"), envelopes->settings->cloudevents_source},
        {NAMES("type"), text[EVENT_TYPE] && *text[EVENT_TYPE] ? text[EVENT_TYPE] : route},
        {NAMES("time"), time_text(&envelopes->pool, event->enqueued_at_us)},
        {NAMES("partitionkey"), text[EVENT_ORDERING_KEY]},
    };
    for (size_t i = 0; i < COUNT_OF(attributes); i++) {
        if (attributes[i].value && *attributes[i].value)
            put(headers, attributes[i].names[uses_colons], text_field(attributes[i].value));
    }
}

/* Adds the ordering key, for the consumer's inbox, CloudEvents, and the shard in each sharded queue in reach. */
static void stamp(struct envelopes *envelopes, const struct event *event, amqp_table_t *headers)
{
    const struct settings *settings = envelopes->settings;
    const char *key = event->text[EVENT_ORDERING_KEY];
    int64_t shard_counts[MAX_SHARD_HEADERS];
    const size_t count =
        topology_shard_counts(&settings->topology, event->text[EVENT_EXCHANGE], shard_counts, COUNT_OF(shard_counts));

    const amqp_table_t own = *headers;
    *headers = table_with_room(&envelopes->pool, own.num_entries + (int)count + 1 + CLOUDEVENTS_ATTRIBUTES);
    for (; headers->num_entries < own.num_entries; headers->num_entries++)
        headers->entries[headers->num_entries] = own.entries[headers->num_entries];
    if (key && *settings->key_header)
        put(headers, settings->key_header, text_field(key));
    if (*settings->cloudevents_source)
        add_cloudevents(envelopes, event, headers);
    for (size_t i = 0; i < count; i++) {
        enum { NAME_BYTES = 32 };
        char *name = must(amqp_pool_alloc(&envelopes->pool, NAME_BYTES));
        (void)snprintf(name, NAME_BYTES, SHARD_HEADER_FORMAT, (int)shard_counts[i]);
        const int32_t shard = shard_of(key ? key : event->text[EVENT_MESSAGE_ID], shard_counts[i]);
        put(headers, name, (amqp_field_value_t){AMQP_FIELD_KIND_I32, {.i32 = shard}});
    }
}

static const char *fill(struct envelopes *envelopes, const struct event *event, json_t *headers,
                        amqp_basic_properties_t *properties)
{
    *properties = (amqp_basic_properties_t){
        ._flags = AMQP_BASIC_TIMESTAMP_FLAG | (event->priority >= 0 ? AMQP_BASIC_PRIORITY_FLAG : 0),
        .timestamp = event->enqueued_at_us > 0 ? (uint64_t)event->enqueued_at_us / 1000000 : 0,
        .priority = (uint8_t)event->priority,
    };
    if (event->text[EVENT_HEADERS] && !table_from_json(headers, &envelopes->pool, &properties->headers))
        return "the headers cannot be written as an AMQP table";
    if (!event->text[EVENT_PROPERTIES])
        stamp(envelopes, event, &properties->headers);
    else if (!take_dead_letter(&envelopes->pool, event, properties->headers, properties))
        return "the properties that it came with cannot be read; editing its headers replaces them";

    properties->_flags |= AMQP_BASIC_DELIVERY_MODE_FLAG;
    properties->delivery_mode = AMQP_DELIVERY_PERSISTENT;
    if (event->text[EVENT_HEADERS] || properties->headers.num_entries > 0)
        properties->_flags |= AMQP_BASIC_HEADERS_FLAG;
    return NULL;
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
    json_t *headers = event->text[EVENT_HEADERS] ? json_loads(event->text[EVENT_HEADERS], 0, NULL) : NULL;
    amqp_basic_properties_t properties;
    const char *problem = fill(envelopes, event, headers, &properties);

    char ttl[24];
    if (event->expires_at_ms != NEVER) {
        (void)snprintf(ttl, sizeof ttl, "%" PRId64, event->expires_at_ms - now_ms);
        properties._flags |= AMQP_BASIC_EXPIRATION_FLAG;
        properties.expiration = amqp_cstring_bytes(ttl);
    }
    *cause = CAUSE_INVALID;
    if (!problem)
        problem = add_frames(frames, channel, event, &properties, cause);
    json_decref(headers);
    return problem;
}
