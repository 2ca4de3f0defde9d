/* Checks of settings that need more than the settings table. */
#pragma once

#include "config/settings.h"

/* Loads the settings from the file, which may be NULL, and the environment. */
struct settings *preflight_load(const char *path, struct error *err);

/* Fails unless the settings name a broker. */
bool preflight_require_broker(const struct settings *settings, struct error *err);

bool preflight_database_differs(const struct database_settings *a, const struct database_settings *b);
bool preflight_broker_differs(const struct broker_settings *a, const struct broker_settings *b);

/* Fails unless a running relay can change over to `next`. Where that connects differently, it is tried. */
bool preflight_reload(const struct settings *current, const struct settings *next, struct error *err);
