#include "config/load.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "base/memory.h"
#include "base/text.h"
#include "config/syntax.h"

enum { MAX_FILE_BYTES = 1 << 20 };

struct loader {
    struct settings *settings;
    const char *path;
    const config_setting_t *overrides; /* read last, since they inherit from everything else */
    struct error *err;
};

/* Puts the node's place and name before the error. */
static bool blame(const struct loader *loader, const config_setting_t *node, const char *name)
{
    return error_wrap(loader->err, "%s:%u: %s", loader->path, config_setting_source_line(node), name);
}

static void set_origin(struct settings *settings, const struct setting *setting, char *origin)
{
    free(settings->origin[setting - SETTINGS]);
    settings->origin[setting - SETTINGS] = origin;
}

/* Compares with whole names, with groups, and with names in any group. */
static bool unknown_name(const struct loader *loader, const config_setting_t *node, const char *name)
{
    char *nearest = NULL;
    size_t best = SIZE_MAX;
    for (const struct setting *setting = SETTINGS; setting->name; setting++) {
        const char *member = strchr(setting->name, '.') + 1;
        char *group = must(strndup(setting->name, (size_t)(member - 1 - setting->name)));
        const size_t as_group = config_setting_is_group(node) ? text_distance(name, group) : SIZE_MAX;
        const size_t as_setting =
            MIN(text_distance(name, setting->name), text_distance(config_setting_name(node), member) + 1);
        if (MIN(as_group, as_setting) < best) {
            best = MIN(as_group, as_setting);
            free(nearest);
            nearest = xstrdup(as_group < as_setting ? group : setting->name);
        }
        free(group);
    }
    error_set(loader->err, ERROR_CONFIG, "unknown setting; did you mean %s?", nearest);
    free(nearest);
    return blame(loader, node, name);
}

static bool read_scalar(const struct setting *setting, void *field, const config_setting_t *node, struct error *err)
{
    const int type = config_setting_type(node);
    const bool whole = type == CONFIG_TYPE_INT || type == CONFIG_TYPE_INT64;
    if (setting->type == SETTING_BOOL) {
        *(int64_t *)field = config_setting_get_bool(node);
        return type == CONFIG_TYPE_BOOL || error_set(err, ERROR_CONFIG, "expected true or false, without quotes");
    }
    if (setting->type == SETTING_INT && !whole)
        return error_set(err, ERROR_CONFIG, "expected a whole number, without quotes");
    if (setting->type == SETTING_REAL && !config_setting_is_number(node))
        return error_set(err, ERROR_CONFIG, "expected a number, without quotes");
    if (setting->type != SETTING_INT && setting->type != SETTING_REAL) {
        if (type == CONFIG_TYPE_STRING)
            return setting_parse(setting, field, config_setting_get_string(node), err);
        if (setting->type == SETTING_DURATION || setting->type == SETTING_DURATIONS || setting->type == SETTING_SIZE)
            return error_set(err, ERROR_CONFIG, "expected a string with a unit, such as \"%s\"",
                             setting->fallback ? setting->fallback : "30s");
        return error_set(err, ERROR_CONFIG, "expected a string in double quotes");
    }

    char *text =
        whole ? xasprintf("%lld", config_setting_get_int64(node)) : xasprintf("%.15g", config_setting_get_float(node));
    const bool ok = setting_parse(setting, field, text, err);
    free(text);
    return ok;
}

static bool read_value(const struct loader *loader, const struct setting *setting, void *field,
                       const config_setting_t *node)
{
    setting_clear(setting, field);
    if (!setting_is_list(setting) || !(config_setting_is_array(node) || config_setting_is_list(node)))
        return read_scalar(setting, field, node, loader->err) || blame(loader, node, setting->name);
    for (int i = 0; i < config_setting_length(node); i++) {
        if (!read_scalar(setting, field, config_setting_get_elem(node, (unsigned)i), loader->err))
            return blame(loader, node, setting->name);
    }
    return true;
}

static bool read_record_member(const struct loader *loader, const struct setting *list, char *record,
                               const config_setting_t *node)
{
    const char *name = config_setting_name(node);
    const struct setting *nearest = list->record->members;
    for (const struct setting *member = nearest + 1; member->name; member++) {
        if (text_distance(name, member->name) < text_distance(name, nearest->name))
            nearest = member;
    }
    if (strcmp(name, nearest->name) == 0)
        return read_value(loader, nearest, record + nearest->offset, node);
    error_set(loader->err, ERROR_CONFIG, "unknown in %s; did you mean %s?", list->name, nearest->name);
    return blame(loader, node, name);
}

static bool read_records(const struct loader *loader, const struct setting *list, const config_setting_t *node)
{
    struct records *records = settings_field(loader->settings, list);
    records->items = xcalloc((size_t)config_setting_length(node), list->record->size);
    bool well_formed = config_setting_is_list(node) || config_setting_is_array(node);
    for (int i = 0; well_formed && i < config_setting_length(node); i++) {
        const config_setting_t *group = config_setting_get_elem(node, (unsigned)i);
        char *record = (char *)records->items + records->count++ * list->record->size;
        well_formed =
            config_setting_is_group(group) && settings_set_defaults(list->record->members, record, loader->err);
        for (int j = 0; well_formed && j < config_setting_length(group); j++) {
            if (!read_record_member(loader, list, record, config_setting_get_elem(group, (unsigned)j)))
                return false;
        }
    }
    if (!well_formed)
        error_set(loader->err, ERROR_CONFIG, "expected a list of groups: ( { %s = \"orders\"; } )",
                  list->record->members->name);
    return well_formed || blame(loader, node, list->name);
}

/* Records refer to each other, so they are checked once all are read, in the order of the table. */
static bool check_records(const struct loader *loader, const config_setting_t *root)
{
    for (const struct setting *list = SETTINGS; list->name; list++) {
        const struct records *records = list->record ? settings_field(loader->settings, list) : &(struct records){0};
        for (size_t i = 0; i < records->count; i++) {
            if (!list->record->check(&loader->settings->topology, (char *)records->items + i * list->record->size,
                                     loader->err))
                return blame(
                    loader,
                    config_setting_get_elem(config_setting_lookup((config_setting_t *)root, list->name), (unsigned)i),
                    list->name);
        }
    }
    return true;
}

static bool read_member(struct loader *loader, const config_setting_t *group, const config_setting_t *node)
{
    char *name = xasprintf("%s.%.100s", config_setting_name(group), config_setting_name(node));
    const struct setting *setting = setting_named(name);
    const bool known = setting || unknown_name(loader, node, name);
    free(name);
    if (!known || !setting)
        return false;

    set_origin(loader->settings, setting, xasprintf("%s:%u", loader->path, config_setting_source_line(node)));
    if (setting->type == SETTING_RECORDS)
        return read_records(loader, setting, node);
    if (setting->type != SETTING_OVERRIDES)
        return read_value(loader, setting, settings_field(loader->settings, setting), node);
    loader->overrides = node;
    return true;
}

static bool read_group(struct loader *loader, const config_setting_t *group)
{
    const char *name = config_setting_name(group);
    const struct setting *first = SETTINGS;
    while (first->name && !(strncmp(first->name, name, strlen(name)) == 0 && first->name[strlen(name)] == '.'))
        first++;
    if (!first->name)
        return unknown_name(loader, group, name);
    if (!config_setting_is_group(group)) {
        error_set(loader->err, ERROR_CONFIG, "expected a group: %s = { %s = ...; };", name,
                  strchr(first->name, '.') + 1);
        return blame(loader, group, name);
    }
    for (int i = 0; i < config_setting_length(group); i++) {
        if (!read_member(loader, group, config_setting_get_elem(group, (unsigned)i)))
            return false;
    }
    return true;
}

/* A ladder without a count of its own is climbed once. */
static bool finish_policy(struct backoff *policy, bool sets_ladder, bool sets_attempts, bool sets_initial_delay,
                          struct error *err)
{
    if (sets_ladder && !sets_attempts && policy->delays.count > 0)
        policy->max_attempts = (int64_t)policy->delays.count + 1;
    if (sets_initial_delay && policy->initial_delay_ms > policy->max_delay_ms)
        return error_set(err, ERROR_CONFIG, "retry.initial_delay is longer than retry.max_delay");
    return true;
}

static bool read_override_member(const struct loader *loader, struct backoff_rule *rule, const config_setting_t *node)
{
    const char *member = config_setting_name(node);
    if (strcmp(member, "exchange") == 0 || strcmp(member, "routing_key") == 0) {
        const struct setting selector = {.name = member, .type = SETTING_TEXT};
        return read_value(loader, &selector, *member == 'e' ? &rule->exchange : &rule->routing_key, node);
    }

    const char *nearest =
        text_distance(member, "exchange") < text_distance(member, "routing_key") ? "exchange" : "routing_key";
    for (const struct setting *setting = SETTINGS; setting->name; setting++) {
        void *field = settings_policy_field(&rule->policy, setting);
        const char *candidate = strchr(setting->name, '.') + 1;
        if (field && strcmp(member, candidate) == 0)
            return read_value(loader, setting, field, node);
        if (field && text_distance(member, candidate) < text_distance(member, nearest))
            nearest = candidate;
    }
    error_set(loader->err, ERROR_CONFIG, "unknown in retry.overrides; did you mean %s?", nearest);
    return blame(loader, node, member);
}

static bool has(const config_setting_t *group, const char *member)
{
    return config_setting_get_member(group, member) != NULL;
}

static bool read_override(const struct loader *loader, struct backoff_rule *rule, const config_setting_t *group)
{
    rule->policy = loader->settings->retry.fallback;
    if (has(group, "initial_delay") || has(group, "multiplier") || has(group, "max_delay"))
        rule->policy.delays.count = 0;
    for (int i = 0; config_setting_is_group(group) && i < config_setting_length(group); i++) {
        if (!read_override_member(loader, rule, config_setting_get_elem(group, (unsigned)i)))
            return false;
    }
    if (!rule->exchange && !rule->routing_key)
        error_set(loader->err, ERROR_CONFIG, "each override is a group with an exchange, a routing_key or both");
    else if (finish_policy(&rule->policy, has(group, "delays"), has(group, "max_attempts"), has(group, "initial_delay"),
                           loader->err))
        return true;
    return blame(loader, group, "retry.overrides");
}

static bool read_overrides(const struct loader *loader)
{
    const config_setting_t *list = loader->overrides;
    if (!config_setting_is_list(list) && !config_setting_is_array(list)) {
        error_set(loader->err, ERROR_CONFIG,
                  "expected a list of groups: ( { exchange = \"mail\"; max_attempts = 3; } )");
        return blame(loader, list, "retry.overrides");
    }
    struct retry_rules *rules = &loader->settings->retry;
    rules->overrides = xcalloc((size_t)config_setting_length(list), sizeof *rules->overrides);
    for (int i = 0; i < config_setting_length(list); i++) {
        if (!read_override(loader, &rules->overrides[rules->override_count++],
                           config_setting_get_elem(list, (unsigned)i)))
            return false;
    }
    return true;
}

static char *variable_name(const struct setting *setting)
{
    char *name = xasprintf("OUTBOX_%s", setting->name);
    for (char *c = name; *c; c++)
        *c = (char)(*c == '.' ? '_' : toupper((unsigned char)*c));
    return name;
}

/* A list is separated by commas. In a list of URLs, only a comma before the next scheme counts. */
static bool read_variable(const struct setting *setting, void *field, const char *value, struct error *err)
{
    setting_clear(setting, field);
    for (const char *comma = value; setting_is_list(setting) && (comma = strchr(comma, ',')); comma++) {
        if (setting->type == SETTING_AMQP_URLS && strncasecmp(comma + 1 + strspn(comma + 1, " "), "amqp", 4) != 0)
            continue;
        char *item = must(strndup(value, (size_t)(comma - value)));
        const bool ok = setting_parse(setting, field, item, err);
        free(item);
        if (!ok)
            return false;
        value = comma + 1;
    }
    return setting_parse(setting, field, value, err);
}

/* Orchestrators add OUTBOX_* variables of their own, so only a near miss counts as a mistake. */
static bool read_environment_entry(struct settings *settings, const char *name, const char *value, struct error *err)
{
    bool ok = true;
    for (const struct setting *setting = SETTINGS; setting->name; setting++) {
        char *candidate = variable_name(setting);
        if (strcmp(name, candidate) == 0) {
            if (!*value && setting->type != SETTING_TEXT && setting->type != SETTING_FILE) {
                free(candidate);
                return true;
            }
            set_origin(settings, setting, candidate);
            return read_variable(setting, settings_field(settings, setting), value, err) ||
                   error_wrap(err, "%s: %s", name, setting->name);
        }
        if (text_distance(name, candidate) <= 2)
            ok = error_set(err, ERROR_CONFIG, "%s: unknown setting; did you mean %s?", name, candidate);
        free(candidate);
    }
    return ok;
}

static bool read_environment(struct settings *settings, char *const *environment, struct error *err)
{
    bool ok = true;
    for (; ok && *environment; environment++) {
        const char *equals = strchr(*environment, '=');
        if (!equals || strncmp(*environment, "OUTBOX_", 7) != 0)
            continue;
        char *name = must(strndup(*environment, (size_t)(equals - *environment)));
        ok = read_environment_entry(settings, name, equals + 1, err);
        free(name);
    }
    return ok;
}

static bool read_everything(struct loader *loader, const config_setting_t *root, char *const *environment)
{
    struct settings *settings = loader->settings;
    if (!settings_set_defaults(SETTINGS, settings, loader->err))
        return false;
    for (int i = 0; i < config_setting_length(root); i++) {
        if (!read_group(loader, config_setting_get_elem(root, (unsigned)i)))
            return false;
    }
    if (!check_records(loader, root) || !read_environment(settings, environment, loader->err))
        return false;

    const char *initial_delay_origin = settings_origin(settings, "retry.initial_delay");
    if (!finish_policy(&settings->retry.fallback, true, settings_origin(settings, "retry.max_attempts"),
                       initial_delay_origin, loader->err))
        return error_wrap(loader->err, "%s", initial_delay_origin);
    return !loader->overrides || read_overrides(loader);
}

struct settings *settings_parse(const char *path, const char *text, char *const *environment, struct error *err)
{
    struct loader loader = {.settings = xcalloc(1, sizeof(struct settings)), .path = path, .err = err};
    config_t tree;
    config_init(&tree);
    if ((text && !syntax_parse(path, text, &tree, err)) ||
        !read_everything(&loader, config_root_setting(&tree), environment)) {
        settings_free(loader.settings);
        loader.settings = NULL;
    }
    config_destroy(&tree);
    return loader.settings;
}

struct settings *settings_load(const char *path, char *const *environment, struct error *err)
{
    char *text = path ? text_read_file(path, MAX_FILE_BYTES, err) : NULL;
    if (path && !text) {
        err->kind = ERROR_CONFIG;
        return NULL;
    }
    struct settings *settings = settings_parse(path, text, environment, err);
    free(text);
    return settings;
}
