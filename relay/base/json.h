/* Reading the JSON that PostgreSQL writes. */
#pragma once

#include <jansson.h>

#include "base/error.h"

/* PostgreSQL's numbers have no bounds, and jansson's do. So an integer past 64 bits is read as a double, and
 * a number past even that as a string. */
json_t *json_from_database(const char *text, struct error *err);
