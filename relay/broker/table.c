#include "broker/table.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"

/* Clients disagree on whether AMQP's 64-bit type is signed, so it is used only where needed. */
static amqp_field_value_t integer_field(int64_t number)
{
    if (number >= INT32_MIN && number <= INT32_MAX)
        return (amqp_field_value_t){AMQP_FIELD_KIND_I32, {.i32 = (int32_t)number}};
    return (amqp_field_value_t){AMQP_FIELD_KIND_I64, {.i64 = number}};
}

/* The recursion goes as deep as the JSON, which the parser limits. */
// NOLINTBEGIN(misc-no-recursion)

static bool value_from_json(json_t *json, amqp_pool_t *pool, amqp_field_value_t *field);

static bool array_from_json(const json_t *json, amqp_pool_t *pool, amqp_array_t *array)
{
    const size_t count = json_array_size(json);
    *array = (amqp_array_t){(int)count, must(amqp_pool_alloc(pool, (count + 1) * sizeof *array->entries))};
    for (size_t i = 0; i < count; i++) {
        if (!value_from_json(json_array_get(json, i), pool, &array->entries[i]))
            return false;
    }
    return true;
}

static bool value_from_json(json_t *json, amqp_pool_t *pool, amqp_field_value_t *field)
{
    switch (json_typeof(json)) {
    case JSON_OBJECT:
        field->kind = AMQP_FIELD_KIND_TABLE;
        return table_from_json(json, pool, &field->value.table);
    case JSON_ARRAY:
        field->kind = AMQP_FIELD_KIND_ARRAY;
        return array_from_json(json, pool, &field->value.array);
    case JSON_STRING:
        *field = table_text(json_string_value(json));
        break;
    case JSON_INTEGER:
        *field = integer_field(json_integer_value(json));
        break;
    case JSON_REAL:
        *field = (amqp_field_value_t){AMQP_FIELD_KIND_F64, {.f64 = json_real_value(json)}};
        break;
    case JSON_TRUE:
    case JSON_FALSE:
        *field = (amqp_field_value_t){AMQP_FIELD_KIND_BOOLEAN, {.boolean = json_is_true(json)}};
        break;
    case JSON_NULL:
        field->kind = AMQP_FIELD_KIND_VOID;
        break;
    }
    return true;
}

bool table_from_json(json_t *object, amqp_pool_t *pool, amqp_table_t *table)
{
    *table = (amqp_table_t){0, must(amqp_pool_alloc(pool, (json_object_size(object) + 1) * sizeof *table->entries))};
    for (void *at = json_object_iter(object); at; at = json_object_iter_next(object, at)) {
        amqp_table_entry_t *entry = &table->entries[table->num_entries++];
        entry->key = amqp_cstring_bytes(json_object_iter_key(at));
        if (entry->key.len < 1 || entry->key.len > UINT8_MAX ||
            !value_from_json(json_object_iter_value(at), pool, &entry->value))
            return false;
    }
    return json_is_object(object);
}

// NOLINTEND(misc-no-recursion)

/* Takes `opening`, which ends in a quote, and the string that it opens. */
static bool take_plain_string(const char **text, const char *opening, amqp_bytes_t *string)
{
    if (strncmp(*text, opening, strlen(opening)) != 0)
        return false;
    const char *start = *text + strlen(opening);
    *string = (amqp_bytes_t){strcspn(start, "\"\\"), (void *)start};
    if (start[string->len] != '"')
        return false;
    *text = start + string->len + 1;
    return true;
}

bool table_from_plain_json(const char *text, amqp_pool_t *pool, amqp_table_t *table)
{
    *table = table_with_room(pool, (int)(strlen(text) / strlen(", \"k\": \"\"")) + 2);
    for (const char *opening = "{\""; table->num_entries == 0 || strcmp(text, "}") != 0; opening = ", \"") {
        amqp_table_entry_t *entry = &table->entries[table->num_entries++];
        entry->value.kind = AMQP_FIELD_KIND_UTF8;
        if (!take_plain_string(&text, opening, &entry->key) || entry->key.len < 1 || entry->key.len > UINT8_MAX ||
            !take_plain_string(&text, ": \"", &entry->value.value.bytes))
            return false;
    }
    return true;
}

amqp_table_t table_with_room(amqp_pool_t *pool, int room)
{
    return (amqp_table_t){0, must(amqp_pool_alloc(pool, (size_t)room * sizeof(amqp_table_entry_t)))};
}

bool entry_is_named(const amqp_table_entry_t *entry, const char *name)
{
    return entry->key.len == strlen(name) && memcmp(entry->key.bytes, name, entry->key.len) == 0;
}

const amqp_field_value_t *table_find(const amqp_table_t *table, const char *name)
{
    for (int i = 0; i < table->num_entries; i++) {
        if (entry_is_named(&table->entries[i], name))
            return &table->entries[i].value;
    }
    return NULL;
}

void table_put(amqp_table_t *table, const char *name, amqp_field_value_t value)
{
    if (!table_find(table, name))
        table->entries[table->num_entries++] = (amqp_table_entry_t){amqp_cstring_bytes(name), value};
}

amqp_field_value_t table_text(const char *text)
{
    return (amqp_field_value_t){AMQP_FIELD_KIND_UTF8, {.bytes = amqp_cstring_bytes(text)}};
}

double table_number(const amqp_field_value_t *field)
{
    char digits[32];
    switch (field->kind) {
    case AMQP_FIELD_KIND_I8:
        return field->value.i8;
    case AMQP_FIELD_KIND_U8:
        return field->value.u8;
    case AMQP_FIELD_KIND_I16:
        return field->value.i16;
    case AMQP_FIELD_KIND_U16:
        return field->value.u16;
    case AMQP_FIELD_KIND_I32:
        return field->value.i32;
    case AMQP_FIELD_KIND_U32:
        return field->value.u32;
    case AMQP_FIELD_KIND_I64:
    case AMQP_FIELD_KIND_U64:
        return (double)field->value.i64;
    case AMQP_FIELD_KIND_F32:
        return field->value.f32;
    case AMQP_FIELD_KIND_F64:
        return field->value.f64;
    case AMQP_FIELD_KIND_UTF8:
        (void)snprintf(digits, sizeof digits, "%.*s", (int)field->value.bytes.len,
                       field->value.bytes.len ? (const char *)field->value.bytes.bytes : "");
        return strtod(digits, NULL);
    default:
        return 0;
    }
}
