/* What commands print. Text from the database or the broker is never obeyed by the terminal. */
#pragma once

#include <jansson.h>

/* Takes over the reference. */
void output_json(json_t *value);
