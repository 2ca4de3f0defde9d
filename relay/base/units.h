/* Durations and sizes as people write them: "500ms", "1.5h", "1h30m", "16MiB". */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct units_text {
    char text[32];
};

bool units_parse_duration(const char *text, int64_t *ms);
bool units_parse_size(const char *text, int64_t *bytes);

/* Exact, in the largest unit that divides the value. */
struct units_text units_duration(int64_t ms);
struct units_text units_size(int64_t bytes);
