#include "db/intake.h"

#include <stdlib.h>

#include "base/memory.h"

static char *json_text(const json_t *value)
{
    return value ? must(json_dumps(value, JSON_COMPACT | JSON_ENCODE_ANY)) : NULL;
}

static void add_json(struct params *params, const json_t *value)
{
    char *text = json_text(value);
    params_text(params, text);
    free(text);
}

/* Adds an array for the bodies, one for the raw properties, and one for each text up to `last`. */
static void add_messages(struct params *params, struct message *const *messages, size_t count, enum message_text last)
{
    params_array(params, PARAM_BYTES, count);
    for (size_t i = 0; i < count; i++)
        params_element_bytes(params, messages[i]->body.bytes, messages[i]->body.length);
    params_array(params, PARAM_BYTES, count);
    for (size_t i = 0; i < count; i++)
        params_element_bytes(params, messages[i]->properties.bytes, messages[i]->properties.length);
    for (enum message_text text = 0; text <= last; text++) {
        params_array(params, PARAM_TEXT, count);
        for (size_t i = 0; i < count; i++)
            params_element_text(params, messages[i]->reading.text[text]);
    }
}

static void add_numbers(struct params *params, struct message *const *messages, size_t count, size_t offset)
{
    params_array(params, PARAM_BIGINT, count);
    for (size_t i = 0; i < count; i++) {
        const int64_t *number = (const void *)((const char *)&messages[i]->reading + offset);
        if (*number < 0)
            params_element_text(params, NULL);
        else
            params_element_int(params, *number);
    }
}

bool intake_inbox(struct db *db, const char *queue, const char *key_header, struct message *const *messages,
                  size_t count, struct error *err)
{
    struct params params = {0};
    params_text(&params, queue);
    params_text(&params, key_header);
    add_messages(&params, messages, count, MESSAGE_ROUTING_KEY);
    add_numbers(&params, messages, count, offsetof(struct reading, priority));
    add_numbers(&params, messages, count, offsetof(struct reading, delivery_mode));
    add_numbers(&params, messages, count, offsetof(struct reading, timestamp));
    params_array(&params, PARAM_TEXT, count);
    for (size_t i = 0; i < count; i++) {
        char *headers = json_text(messages[i]->reading.headers);
        params_element_text(&params, headers);
        free(headers);
    }
    return rows_free(db_call(db,
                             "SELECT inbox.receive($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, "
                             "$16, $17, $18, $19)" DB_UNLESS_LOCKED,
                             &params, err));
}

bool intake_dead_letters(struct db *db, const char *relay_name, const json_t *verdicts, struct message *const *messages,
                         size_t count, struct error *err)
{
    struct params params = {0};
    db_params_label(db, &params, relay_name);
    add_json(&params, verdicts);
    add_messages(&params, messages, count, MESSAGE_TYPE);
    add_numbers(&params, messages, count, offsetof(struct reading, priority));
    return rows_free(
        db_call(db, "SELECT outbox.take_dead_letters($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11)" DB_UNLESS_LOCKED,
                &params, err));
}

static bool send_policy(struct db *db, const char *queue, const struct backoff *policy, struct error *err)
{
    struct params params = {0};
    params_text(&params, queue);
    params_array(&params, PARAM_BIGINT, (size_t)policy->max_attempts - 1);
    for (int attempt = 1; attempt < policy->max_attempts; attempt++)
        params_element_int(&params, backoff_delay_ms(policy, attempt, 0));
    return rows_free(db_call(db, "SELECT inbox.set_policy($1, $2)" DB_UNLESS_LOCKED, &params, err));
}

bool intake_policies(struct db *db, const struct settings *settings, struct error *err)
{
    for (size_t i = 0; i < json_array_size(settings->inbox_queues); i++) {
        const char *queue = json_string_value(json_array_get(settings->inbox_queues, i));
        if (!send_policy(db, queue, backoff_for(&settings->retry, "", queue), err))
            return false;
    }
    return true;
}

bool intake_depths(struct db *db, const char *relay_name, const json_t *queues, struct error *err)
{
    struct params params = {0};
    db_params_label(db, &params, relay_name);
    add_json(&params, queues);
    return rows_free(db_call(db, "SELECT outbox.note_depths($1, $2)", &params, err));
}
