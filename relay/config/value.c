/* The value of each type of setting: reading it from text, showing it, and freeing it. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/memory.h"
#include "base/text.h"
#include "base/units.h"
#include "config/settings.h"

bool setting_is_list(const struct setting *setting)
{
    return setting->type == SETTING_DURATIONS || setting->type == SETTING_AMQP_URLS || setting->type == SETTING_NAMES;
}

static struct units_text number_text(const struct setting *setting, int64_t number)
{
    if (setting->type == SETTING_DURATION || setting->type == SETTING_DURATIONS)
        return units_duration(number);
    if (setting->type == SETTING_SIZE)
        return units_size(number);
    struct units_text plain;
    (void)snprintf(plain.text, sizeof plain.text, "%lld", (long long)number);
    return plain;
}

static bool check_range(const struct setting *setting, double number, const char *text, struct error *err)
{
    return (number >= (double)setting->min && number <= (double)setting->max) ||
           error_set(err, ERROR_CONFIG, "%s is out of range; it must be from %s to %s", text,
                     number_text(setting, setting->min).text, number_text(setting, setting->max).text);
}

static bool parse_int(const struct setting *setting, int64_t *number, const char *text, struct error *err)
{
    char *end;
    *number = strtoll(text, &end, 10);
    if (end == text || *end)
        return error_set(err, ERROR_CONFIG, "\"%s\" is not a whole number", text);
    return check_range(setting, (double)*number, text, err);
}

static bool parse_real(const struct setting *setting, double *number, const char *text, struct error *err)
{
    char *end;
    *number = strtod(text, &end);
    if (end == text || *end)
        return error_set(err, ERROR_CONFIG, "\"%s\" is not a number", text);
    return check_range(setting, *number, text, err);
}

static bool parse_duration(const struct setting *setting, int64_t *ms, const char *text, struct error *err)
{
    if (!units_parse_duration(text, ms))
        return error_set(err, ERROR_CONFIG,
                         "\"%s\" is not a duration such as \"500ms\", \"30s\", \"5m\", \"2h\" or \"7d\"", text);
    return check_range(setting, (double)*ms, text, err);
}

static bool parse_size(const struct setting *setting, int64_t *bytes, const char *text, struct error *err)
{
    if (!units_parse_size(text, bytes))
        return error_set(err, ERROR_CONFIG, "\"%s\" is not a size such as \"512KiB\" or \"16MiB\"", text);
    return check_range(setting, (double)*bytes, text, err);
}

static bool parse_choice(const struct setting *setting, int64_t *choice, const char *text, struct error *err)
{
    char names[128] = "";
    for (*choice = 0; setting->choices[*choice]; ++*choice) {
        if (strcasecmp(setting->choices[*choice], text) == 0)
            return true;
        const size_t used = strlen(names);
        (void)snprintf(names + used, sizeof names - used, "%s\"%s\"", used ? ", " : "", setting->choices[*choice]);
    }
    return error_set(err, ERROR_CONFIG, "\"%s\" is not one of %s", text, names);
}

static bool parse_text(const struct setting *setting, char **field, const char *text, struct error *err)
{
    free(*field);
    *field = xstrdup(text);
    if (setting->max && (int64_t)strlen(text) > setting->max)
        return error_set(err, ERROR_CONFIG, "the limit is %lld bytes", (long long)setting->max);
    if (setting->type == SETTING_FILE && *text && access(text, R_OK) != 0)
        return error_set(err, ERROR_CONFIG, "cannot read %s: %m", text);
    return !*text || !setting->check || setting->check(text, err);
}

static bool add_delay(const struct setting *setting, struct ladder *ladder, const char *text, struct error *err)
{
    if (ladder->count == BACKOFF_MAX_DELAYS)
        return error_set(err, ERROR_CONFIG, "the limit is %d delays; the last one repeats", BACKOFF_MAX_DELAYS);
    return parse_duration(setting, &ladder->ms[ladder->count++], text, err);
}

static bool add_url(struct amqp_urls *urls, const char *text, struct error *err)
{
    if (urls->count == BROKER_MAX_URLS)
        return error_set(err, ERROR_CONFIG, "the limit is %d URLs", BROKER_MAX_URLS);
    struct amqp_url *url = &urls->url[urls->count++];
    if (!amqp_url_parse(text, url, err))
        return false;
    return strcmp(url->vhost, urls->url[0].vhost) == 0 ||
           error_set(err, ERROR_CONFIG, "every URL must name the same vhost");
}

static bool add_name(json_t **names, const char *text, struct error *err)
{
    if (!*text || strlen(text) > UINT8_MAX)
        return error_set(err, ERROR_CONFIG, "a queue's name has 1 to 255 bytes");
    for (size_t i = 0; i < json_array_size(*names); i++) {
        if (strcmp(json_string_value(json_array_get(*names, i)), text) == 0)
            return error_set(err, ERROR_CONFIG, "\"%s\" is listed twice", text);
    }
    *names = *names ? *names : json_array();
    json_array_append_new(*names, json_string(text));
    return true;
}

/* A limit with no default is off while it is 0, which is written as the empty text. */
static bool switches_off(const struct setting *setting, int64_t *limit, const char *text)
{
    if (*text || setting->fallback)
        return false;
    *limit = 0;
    return true;
}

static bool parse_trimmed(const struct setting *setting, void *field, const char *text, struct error *err)
{
    if (!text_is_utf8(text, strlen(text)))
        return error_set(err, ERROR_CONFIG, "it is not valid UTF-8");
    switch (setting->type) {
    case SETTING_TEXT:
    case SETTING_FILE:
        return parse_text(setting, field, text, err);
    case SETTING_CHOICE:
        return parse_choice(setting, field, text, err);
    case SETTING_INT:
        return parse_int(setting, field, text, err);
    case SETTING_REAL:
        return parse_real(setting, field, text, err);
    case SETTING_DURATION:
        return switches_off(setting, field, text) || parse_duration(setting, field, text, err);
    case SETTING_SIZE:
        return switches_off(setting, field, text) || parse_size(setting, field, text, err);
    case SETTING_DURATIONS:
        return add_delay(setting, field, text, err);
    case SETTING_AMQP_URLS:
        return add_url(field, text, err);
    case SETTING_NAMES:
        return add_name(field, text, err);
    case SETTING_BOOL:
    case SETTING_RECORDS:
    case SETTING_OVERRIDES:
        break;
    }
    return error_set(err, ERROR_CONFIG, "it can only be set in the file");
}

bool setting_parse(const struct setting *setting, void *field, const char *text, struct error *err)
{
    char *trimmed = text_trim(xstrdup(text));
    const bool ok = parse_trimmed(setting, field, trimmed, err);
    free(trimmed);
    return ok;
}

bool settings_set_defaults(const struct setting *table, void *base, struct error *err)
{
    for (; table->name; table++) {
        if (table->fallback && !setting_parse(table, (char *)base + table->offset, table->fallback, err))
            return false;
    }
    return true;
}

static void clear_records(const struct record_type *type, struct records *records)
{
    for (size_t i = 0; i < records->count; i++) {
        for (const struct setting *member = type->members; member->name; member++) {
            if (member->type == SETTING_TEXT)
                free(*(char **)(void *)((char *)records->items + i * type->size + member->offset));
        }
    }
    free(records->items);
    *records = (struct records){0};
}

void setting_clear(const struct setting *setting, void *field)
{
    if (setting->type == SETTING_TEXT || setting->type == SETTING_FILE) {
        free(*(char **)field);
        *(char **)field = NULL;
    } else if (setting->type == SETTING_DURATIONS) {
        ((struct ladder *)field)->count = 0;
    } else if (setting->type == SETTING_AMQP_URLS) {
        for (struct amqp_urls *urls = field; urls->count > 0;)
            amqp_url_clear(&urls->url[--urls->count]);
    } else if (setting->type == SETTING_NAMES) {
        json_decref(*(json_t **)field);
        *(json_t **)field = NULL;
    } else if (setting->type == SETTING_RECORDS) {
        clear_records(setting->record, field);
    } else if (setting->type == SETTING_OVERRIDES) {
        struct retry_rules *rules = field;
        for (; rules->override_count > 0; rules->override_count--) {
            free(rules->overrides[rules->override_count - 1].exchange);
            free(rules->overrides[rules->override_count - 1].routing_key);
        }
        free(rules->overrides);
        rules->overrides = NULL;
    }
}

static json_t *show_ladder(const struct ladder *ladder)
{
    json_t *shown = json_array();
    for (size_t i = 0; i < ladder->count; i++)
        json_array_append_new(shown, json_string(units_duration(ladder->ms[i]).text));
    return shown;
}

static json_t *show_urls(const struct amqp_urls *urls)
{
    json_t *shown = json_array();
    for (size_t i = 0; i < urls->count; i++) {
        char *text = amqp_url_describe(&urls->url[i]);
        text_mend_utf8(text);
        json_array_append_new(shown, json_string(text));
        free(text);
    }
    return shown;
}

static json_t *show_plain(const struct setting *setting, const void *field)
{
    switch (setting->type) {
    case SETTING_CHOICE:
        return json_string(setting->choices[*(const int64_t *)field]);
    case SETTING_INT:
        return json_integer(*(const int64_t *)field);
    case SETTING_REAL:
        return json_real(*(const double *)field);
    case SETTING_DURATION:
    case SETTING_SIZE:
        if (*(const int64_t *)field == 0 && !setting->fallback)
            return json_string("");
        return json_string(number_text(setting, *(const int64_t *)field).text);
    case SETTING_DURATIONS:
        return show_ladder(field);
    case SETTING_BOOL:
        return json_boolean(*(const int64_t *)field);
    case SETTING_NAMES:
        return *(json_t *const *)field ? json_incref(*(json_t *const *)field) : json_array();
    case SETTING_AMQP_URLS:
        return show_urls(field);
    default:
        return json_string(*(char *const *)field);
    }
}

static json_t *show_override(const struct backoff_rule *rule)
{
    json_t *shown = json_pack("{ss*ss*}", "exchange", rule->exchange, "routing_key", rule->routing_key);
    for (const struct setting *setting = SETTINGS; setting->name; setting++) {
        const void *field = settings_policy_field(&rule->policy, setting);
        if (field)
            json_object_set_new(shown, strchr(setting->name, '.') + 1, show_plain(setting, field));
    }
    return shown;
}

static json_t *show_records(const struct record_type *type, const struct records *records)
{
    json_t *shown = json_array();
    for (size_t i = 0; i < records->count; i++) {
        json_t *record = json_object();
        for (const struct setting *member = type->members; member->name; member++) {
            const void *field = (const char *)records->items + i * type->size + member->offset;
            if (member->min == 0 || *(const int64_t *)field != 0)
                json_object_set_new(record, member->name, show_plain(member, field));
        }
        json_array_append_new(shown, record);
    }
    return shown;
}

json_t *setting_show(const struct setting *setting, const void *field)
{
    if (setting->type == SETTING_RECORDS)
        return show_records(setting->record, field);
    if (setting->type != SETTING_OVERRIDES)
        return show_plain(setting, field);
    const struct retry_rules *rules = field;
    json_t *shown = json_array();
    for (size_t i = 0; i < rules->override_count; i++)
        json_array_append_new(shown, show_override(&rules->overrides[i]));
    return shown;
}
