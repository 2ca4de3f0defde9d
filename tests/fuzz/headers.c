/* Headers that are accepted make a field table that decodes to the same JSON. */
#include "broker/table.h"
#include "fuzz.h"

// NOLINTBEGIN(misc-no-recursion): as deep as the JSON, which its parser limits

static bool same_table(const json_t *json, amqp_table_t table);

static bool same_value(const json_t *json, amqp_field_value_t field)
{
    switch (field.kind) {
    case AMQP_FIELD_KIND_TABLE:
        return same_table(json, field.value.table);
    case AMQP_FIELD_KIND_ARRAY:
        for (int i = 0; i < field.value.array.num_entries; i++) {
            if (!same_value(json_array_get(json, (size_t)i), field.value.array.entries[i]))
                return false;
        }
        return json_is_array(json) && json_array_size(json) == (size_t)field.value.array.num_entries;
    case AMQP_FIELD_KIND_UTF8:
        return json_is_string(json) && json_string_length(json) == field.value.bytes.len &&
               memcmp(json_string_value(json), field.value.bytes.bytes, field.value.bytes.len) == 0;
    case AMQP_FIELD_KIND_I32:
        return json_is_integer(json) && json_integer_value(json) == field.value.i32;
    case AMQP_FIELD_KIND_I64:
        return json_is_integer(json) && json_integer_value(json) == field.value.i64;
    case AMQP_FIELD_KIND_F64:
        return json_is_real(json) && json_real_value(json) == field.value.f64;
    case AMQP_FIELD_KIND_BOOLEAN:
        return field.value.boolean ? json_is_true(json) : json_is_false(json);
    default:
        return field.kind == AMQP_FIELD_KIND_VOID && json_is_null(json);
    }
}

static bool same_table(const json_t *json, amqp_table_t table)
{
    for (int i = 0; i < table.num_entries; i++) {
        const amqp_bytes_t key = table.entries[i].key;
        if (!same_value(json_object_getn(json, key.bytes, key.len), table.entries[i].value))
            return false;
    }
    return json_is_object(json) && json_object_size(json) == (size_t)table.num_entries;
}

// NOLINTEND(misc-no-recursion)

static void check(const char *text)
{
    static char wire[1 << 20];
    amqp_pool_t pool;
    init_amqp_pool(&pool, 1024);
    json_t *headers = json_loads(text, 0, NULL);
    amqp_table_t table;
    if (table_from_json(headers, &pool, &table)) {
        size_t written = 0;
        size_t read = 0;
        PROPERTY(amqp_encode_table((amqp_bytes_t){sizeof wire, wire}, &table, &written) == AMQP_STATUS_OK);
        PROPERTY(amqp_decode_table((amqp_bytes_t){written, wire}, &pool, &table, &read) == AMQP_STATUS_OK);
        PROPERTY(read == written && same_table(headers, table));
    }
    json_decref(headers);

    /* PostgreSQL prints only valid JSON, with each key once. */
    headers = json_loads(text, JSON_REJECT_DUPLICATES, NULL);
    if (table_from_plain_json(text, &pool, &table) && headers)
        PROPERTY(same_table(headers, table));
    json_decref(headers);
    empty_amqp_pool(&pool);
}

static void fuzz(const char *text, const char *other)
{
    char *wrapped = xasprintf("{\"k%s\": [%s]}", other, text);
    check(text);
    check(wrapped);
    free(wrapped);
    char *plain = xasprintf("{\"k\": \"%s\", \"%s\": \"\"}", text, other);
    check(plain);
    free(plain);
}
