#include "broker/redrive.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "base/text.h"
#include "broker/table.h"
#include "core/death.h"

/* As json_equal, but 5.0 is 5: the database and an operator's tools write numbers their own way. */
static bool is_same(json_t *a, json_t *b) // NOLINT(misc-no-recursion): a reading's depth is bounded
{
    const char *name;
    size_t i;
    json_t *member;
    if (json_is_number(a) && json_is_number(b) && json_typeof(a) != json_typeof(b))
        return json_number_value(a) == json_number_value(b);
    if (json_is_object(a) && json_is_object(b) && json_object_size(a) == json_object_size(b)) {
        json_object_foreach (a, name, member) {
            if (!is_same(member, json_object_get(b, name)))
                return false;
        }
        return true;
    }
    if (json_is_array(a) && json_is_array(b) && json_array_size(a) == json_array_size(b)) {
        json_array_foreach (a, i, member) {
            if (!is_same(member, json_array_get(b, i)))
                return false;
        }
        return true;
    }
    return json_equal(a, b);
}

/* The JSON began as one of two readings: the second is for a database whose encoding could not hold the first.
 * The name under which the JSON has the entry is added to `unchanged`. */
static bool is_unchanged(const amqp_table_entry_t *entry, const struct reading readings[2], json_t *headers,
                         json_t *unchanged)
{
    bool same = false;
    for (int ascii = 0; ascii <= 1 && !same; ascii++) {
        char *name = text_from_bytes(entry->key.bytes, entry->key.len, ascii);
        same = is_same(json_object_get(readings[ascii].headers, name), json_object_get(headers, name));
        if (same)
            json_object_set_new(unchanged, name, json_true());
        free(name);
    }
    return same;
}

static void keep_unchanged(amqp_table_t *table, const struct reading readings[2], json_t *headers)
{
    json_t *unchanged = json_object();
    int kept = 0;
    for (int i = 0; i < table->num_entries; i++) {
        if (is_unchanged(&table->entries[i], readings, headers, unchanged))
            table->entries[kept++] = table->entries[i];
    }
    table->num_entries = kept;

    const char *name;
    json_t *ignored;
    json_object_foreach (unchanged, name, ignored)
        json_object_del(headers, name);
    json_decref(unchanged);
}

/* The broker removed it. Without it, a message that is sent back to a backoff queue would stay there. */
static void restore_expiration(amqp_pool_t *pool, const char *expiration, amqp_basic_properties_t *properties)
{
    const size_t length = strlen(expiration);
    properties->expiration = (amqp_bytes_t){length, memcpy(must(amqp_pool_alloc(pool, length)), expiration, length)};
    properties->_flags |= AMQP_BASIC_EXPIRATION_FLAG;
}

bool redrive_restore(amqp_pool_t *pool, const struct event *event, json_t *headers, amqp_basic_properties_t *properties)
{
    const struct span raw = {event->text[EVENT_PROPERTIES], event->properties_length};
    struct reading readings[2];
    properties_read(raw, false, &readings[0]);
    properties_read(raw, true, &readings[1]);
    void *decoded;
    const bool sound =
        !readings[0].malformed &&
        amqp_decode_properties(AMQP_BASIC_CLASS, pool, (amqp_bytes_t){raw.length, (void *)raw.bytes}, &decoded) >= 0;
    if (sound) {
        *properties = *(const amqp_basic_properties_t *)decoded;
        if (!(properties->_flags & AMQP_BASIC_HEADERS_FLAG))
            properties->headers = amqp_empty_table;
        keep_unchanged(&properties->headers, readings, headers);
        /* The broker would refuse another user's id. */
        properties->_flags &= ~(amqp_flags_t)(AMQP_BASIC_USER_ID_FLAG | AMQP_BASIC_EXPIRATION_FLAG);
        const char *expiration = death_expiration(&readings[0], event->text[EVENT_ROUTING_KEY]);
        if (expiration)
            restore_expiration(pool, expiration, properties);
    }
    reading_clear(&readings[0]);
    reading_clear(&readings[1]);
    return sound;
}

void redrive_add_headers(amqp_pool_t *pool, const struct event *event, amqp_table_t rest, amqp_table_t *headers)
{
    const amqp_table_t parts[] = {*headers, rest};
    *headers = table_with_room(pool, headers->num_entries + rest.num_entries + 2);
    for (size_t part = 0; part < COUNT_OF(parts); part++) {
        for (int i = 0; i < parts[part].num_entries; i++)
            headers->entries[headers->num_entries++] = parts[part].entries[i];
    }
    table_put(headers, REDRIVES_HEADER, (amqp_field_value_t){AMQP_FIELD_KIND_I32, {.i32 = event->charged_attempts}});
}
