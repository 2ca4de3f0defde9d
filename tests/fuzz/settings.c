/* A settings file and a variable either load with every value in range, or are refused with their place. */
#include <sanitizer/lsan_interface.h>

#include "config/load.h"
#include "config/syntax.h"
#include "fuzz.h"

/* libconfig 1.5 leaks a string at which it finds a syntax error. */
static bool is_well_formed(const char *text)
{
    struct error err;
    config_t tree;
    __lsan_disable();
    config_init(&tree);
    const bool ok = syntax_parse("file", text, &tree, &err);
    config_destroy(&tree);
    __lsan_enable();
    PROPERTY(ok || strncmp(err.message, "file:", 5) == 0);
    return ok;
}

static void check_policy(const struct backoff *policy)
{
    for (int attempt = 1; attempt < policy->max_attempts; attempt *= 3)
        PROPERTY(backoff_delay_ms(policy, attempt, UINT32_MAX) >= 0);
}

static void check_loading(const char *text, char *variable)
{
    struct error err;
    struct settings *settings = settings_parse("file", text, (char *const[]){variable, NULL}, &err);
    if (!settings) {
        PROPERTY(err.kind == ERROR_CONFIG);
        PROPERTY(strncmp(err.message, "file:", 5) == 0 || strncmp(err.message, "OUTBOX_", 7) == 0);
        return;
    }
    for (const struct setting *setting = SETTINGS; setting->name; setting++) {
        const void *field = settings_field(settings, setting);
        if (setting->type == SETTING_INT || setting->type == SETTING_DURATION || setting->type == SETTING_SIZE)
            PROPERTY(*(const int64_t *)field >= setting->min && *(const int64_t *)field <= setting->max);
        json_t *shown = setting_show(setting, field);
        PROPERTY(shown);
        json_decref(shown);
    }
    check_policy(&settings->retry.fallback);
    for (size_t i = 0; i < settings->retry.override_count; i++)
        check_policy(&settings->retry.overrides[i].policy);
    settings_free(settings);
}

static void fuzz(const char *text, const char *other)
{
    char *variable = xstrdup(other);
    check_loading(is_well_formed(text) ? text : NULL, variable);
    free(variable);
}
