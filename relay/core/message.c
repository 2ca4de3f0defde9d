/* rabbitmq-c gives up on an unknown field type, and recurses without limit. A message that it cannot decode
 * would come back after every reconnect, so deliveries are read here. */
#include "core/message.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"

enum { MAX_DEPTH = 32 };

struct input {
    struct span rest;
    bool ascii;
    bool *malformed;
};

static struct span take(struct input *in, uint64_t length)
{
    if (length > in->rest.length) {
        *in->malformed = true;
        length = in->rest.length;
    }
    const struct span taken = {in->rest.bytes, length};
    in->rest.bytes += length;
    in->rest.length -= length;
    return taken;
}

static uint64_t take_number(struct input *in, size_t width)
{
    const struct span bytes = take(in, width);
    uint64_t number = 0;
    for (size_t i = 0; i < bytes.length; i++)
        number = number << 8 | (unsigned char)bytes.bytes[i];
    return number;
}

static struct span take_sized(struct input *in, size_t width)
{
    return take(in, take_number(in, width));
}

static char *take_text(struct input *in, size_t width)
{
    const struct span bytes = take_sized(in, width);
    return text_from_bytes(bytes.bytes, bytes.length, in->ascii);
}

static json_t *real_or_null(double number)
{
    return isfinite(number) ? json_real(number) : json_null();
}

static json_t *take_float(struct input *in, size_t width)
{
    const uint64_t bits = take_number(in, width);
    const union {
        uint32_t bits;
        float number;
    } narrow = {(uint32_t)bits};
    const union {
        uint64_t bits;
        double number;
    } wide = {bits};
    return real_or_null(width == sizeof(float) ? narrow.number : wide.number);
}

// NOLINTBEGIN(misc-no-recursion): bounded by MAX_DEPTH

static json_t *take_value(struct input *in, int depth);

static json_t *take_collection(struct input *in, bool is_table, int depth)
{
    struct input inner = {take_sized(in, 4), in->ascii, in->malformed};
    if (depth > MAX_DEPTH) {
        *in->malformed = true;
        return json_null();
    }
    json_t *collection = is_table ? json_object() : json_array();
    while (inner.rest.length > 0) {
        char *key = is_table ? take_text(&inner, 1) : NULL;
        json_t *value = take_value(&inner, depth + 1);
        if (key)
            json_object_set_new_nocheck(collection, key, value);
        else
            json_array_append_new(collection, value);
        free(key);
    }
    return collection;
}

/* The types are RabbitMQ's, which differ from the specification's. */
static json_t *take_value(struct input *in, int depth)
{
    const int type = (int)take_number(in, 1);
    switch (type) {
    case 't':
        return json_boolean(take_number(in, 1));
    case 'b':
        return json_integer((int8_t)take_number(in, 1));
    case 's':
        return json_integer((int16_t)take_number(in, 2));
    case 'I':
        return json_integer((int32_t)take_number(in, 4));
    case 'B':
    case 'u':
    case 'i':
        return json_integer((int64_t)take_number(in, type == 'B' ? 1 : type == 'u' ? 2 : 4));
    case 'l':
    case 'L':
    case 'T':
        return json_integer((int64_t)take_number(in, 8));
    case 'f':
    case 'd':
        return take_float(in, type == 'f' ? 4 : 8);
    case 'D': {
        const double divisor = pow(10, (double)take_number(in, 1));
        return real_or_null((int32_t)take_number(in, 4) / divisor);
    }
    case 'S':
    case 'x': {
        char *text = take_text(in, 4);
        json_t *value = json_string_nocheck(text);
        free(text);
        return value;
    }
    case 'A':
    case 'F':
        return take_collection(in, type == 'F', depth);
    case 'V':
        return json_null();
    default:
        take(in, UINT64_MAX); /* its length is unknown, so nothing after it can be found */
        return json_null();
    }
}

// NOLINTEND(misc-no-recursion)

void properties_read(struct span properties, bool ascii, struct reading *reading)
{
    enum { HEADERS = -1, DELIVERY_MODE = -2, PRIORITY = -3, TIMESTAMP = -4 };
    /* In the order of their flags, from the highest bit down. */
    static const int FIELDS[] = {
        MESSAGE_CONTENT_TYPE, MESSAGE_CONTENT_ENCODING, HEADERS,    DELIVERY_MODE, PRIORITY,     MESSAGE_CORRELATION_ID,
        MESSAGE_REPLY_TO,     MESSAGE_EXPIRATION,       MESSAGE_ID, TIMESTAMP,     MESSAGE_TYPE, MESSAGE_USER_ID,
        MESSAGE_APP_ID};

    *reading = (struct reading){.priority = -1, .delivery_mode = -1, .timestamp = -1};
    struct input in = {properties, ascii, &reading->malformed};
    const uint64_t flags = take_number(&in, 2);
    reading->malformed |= flags & 1; /* more flags would follow, and there are no more properties */
    for (size_t i = 0; i < COUNT_OF(FIELDS); i++) {
        const size_t length_before = in.rest.length;
        if (!(flags & 0x8000U >> i))
            continue;
        if (FIELDS[i] == HEADERS)
            reading->headers = take_collection(&in, true, 1);
        else if (FIELDS[i] == TIMESTAMP)
            reading->timestamp = (int64_t)take_number(&in, 8);
        else if (FIELDS[i] < 0)
            *(FIELDS[i] == PRIORITY ? &reading->priority : &reading->delivery_mode) = (int64_t)take_number(&in, 1);
        else
            reading->text[FIELDS[i]] = take_text(&in, 1);
        if (FIELDS[i] == MESSAGE_ID)
            reading->id_is_escaped = strlen(reading->text[MESSAGE_ID]) + 1 != length_before - in.rest.length;
    }
}

void message_read(struct message *message, bool ascii)
{
    struct reading *reading = &message->reading;
    reading_clear(reading);
    properties_read(message->properties, ascii, reading);
    reading->text[MESSAGE_EXCHANGE] = text_from_bytes(message->exchange.bytes, message->exchange.length, ascii);
    reading->text[MESSAGE_ROUTING_KEY] =
        text_from_bytes(message->routing_key.bytes, message->routing_key.length, ascii);
}

void reading_clear(struct reading *reading)
{
    for (int i = 0; i < MESSAGE_TEXT_COUNT; i++)
        free(reading->text[i]);
    json_decref(reading->headers);
    *reading = (struct reading){0};
}
