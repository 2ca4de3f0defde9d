/* Parses a settings file with libconfig, after refusing what libconfig 1.5 would get wrong in silence. */
#pragma once

#include <libconfig.h>

#include "base/error.h"

/* `tree` must be initialised. Errors start with "path:line". */
bool syntax_parse(const char *path, const char *text, config_t *tree, struct error *err);
