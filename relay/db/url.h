/* database.url, without its secrets. */
#pragma once

#include "base/error.h"

/* Checks a URL or a libpq connection string, and returns it as key=value pairs with passwords hidden. The
 * caller frees that. Errors never quote what might be part of a password. */
char *db_describe_url(const char *url, struct error *err);
