#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/output.h"
#include "db/url.h"

static bool check(struct invocation *call, struct error *err)
{
    (void)err;
    const bool has_broker = call->settings->broker.urls.count > 0;
    if (call->json)
        output_json(json_pack("{sbsb}", "valid", true, "has_broker", has_broker));
    else
        printf("The settings are valid.%s\n", has_broker ? "" : " To run a relay, broker.url must be set too.");
    return true;
}

static json_t *shown_value(const struct settings *settings, const struct setting *setting)
{
    if (strcmp(setting->name, "database.url") != 0)
        return setting_show(setting, settings_field(settings, setting));
    struct error already_checked;
    char *described = db_describe_url(settings->database.url, &already_checked);
    json_t *value = json_string(described);
    free(described);
    return value;
}

static void print_setting(const char *name, const json_t *value, const char *origin)
{
    char *text = must(json_dumps(value, JSON_ENCODE_ANY | JSON_REAL_PRECISION(15)));
    char *line = xasprintf("%-24s = %-12s  # %s", name, text, origin ? origin : "default");
    text_print_safely(stdout, line);
    (void)putchar('\n');
    free(line);
    free(text);
}

static bool show(struct invocation *call, struct error *err)
{
    (void)err;
    json_t *groups = json_object();
    for (const struct setting *setting = SETTINGS; setting->name; setting++) {
        json_t *value = shown_value(call->settings, setting);
        if (!call->json)
            print_setting(setting->name, value, settings_origin(call->settings, setting->name));
        const size_t length = strcspn(setting->name, ".");
        if (!json_object_getn(groups, setting->name, length))
            json_object_setn_new(groups, setting->name, length, json_object());
        json_object_set_new(json_object_getn(groups, setting->name, length), setting->name + length + 1, value);
    }
    if (call->json)
        output_json(json_incref(groups));
    json_decref(groups);
    return true;
}

const struct command CONFIG = {
    .path = "config",
    .summary = "Check or show the settings",
    .examples = "outbox-relay config check -c /etc/outbox-relay.conf\noutbox-relay config show",
};

const struct command CONFIG_CHECK = {
    .path = "config check",
    .summary = "Check the settings, without connecting to anything",
    .examples = "outbox-relay config check -c /etc/outbox-relay.conf && systemctl reload outbox-relay",
    .options = WITH(JSON),
    .needs = NEEDS_SETTINGS,
    .run = check,
};

const struct command CONFIG_SHOW = {
    .path = "config show",
    .summary = "Show every setting and where it comes from, with secrets hidden",
    .examples = "outbox-relay config show -c /etc/outbox-relay.conf\noutbox-relay config show --json",
    .options = WITH(JSON),
    .needs = NEEDS_SETTINGS,
    .run = show,
};
