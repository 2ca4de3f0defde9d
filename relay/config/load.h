/* Settings come from the defaults, then the file, then OUTBOX_* variables. */
#pragma once

#include "config/settings.h"

/* `path` may be NULL. An error names the file and line, or the variable. */
struct settings *settings_load(const char *path, char *const *environment, struct error *err);

/* The same for a file's text, which may be NULL. */
struct settings *settings_parse(const char *path, const char *text, char *const *environment, struct error *err);
