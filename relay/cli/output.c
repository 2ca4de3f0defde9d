#include "cli/output.h"

#include <stdio.h>

void output_json(json_t *value)
{
    json_dumpf(value, stdout, JSON_INDENT(2) | JSON_ENSURE_ASCII | JSON_ENCODE_ANY | JSON_REAL_PRECISION(15));
    (void)putchar('\n');
    json_decref(value);
}
