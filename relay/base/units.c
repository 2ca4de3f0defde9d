#include "base/units.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct unit {
    const char *name;
    int64_t factor;
};

/* In order of preference for printing, down to the factor 1. What follows it is only read. */
static const struct unit DURATIONS[] = {
    {"d", 86400000}, {"h", 3600000}, {"m", 60000}, {"s", 1000}, {"ms", 1}, {"w", 604800000}, {"min", 60000}, {0},
};
static const struct unit SIZES[] = {
    {"GiB", 1 << 30}, {"MiB", 1 << 20}, {"KiB", 1 << 10}, {"B", 1}, {"GB", 1000000000},
    {"MB", 1000000},  {"kB", 1000},     {"KB", 1000},     {0},
};

static const struct unit *take_unit(const struct unit *units, const char **text)
{
    size_t length = 0;
    while (isalpha((unsigned char)(*text)[length]))
        length++;
    for (; units->name; units++) {
        if (strlen(units->name) == length && strncmp(units->name, *text, length) == 0) {
            *text += length;
            return units;
        }
    }
    return NULL;
}

static bool parse(const struct unit *units, const char *text, int64_t *value)
{
    double total = 0;
    do {
        char *end;
        const double number = strtod(text, &end);
        if (!isdigit((unsigned char)*text) || end != text + strspn(text, "0123456789."))
            return false;
        text = end + strspn(end, " ");
        const struct unit *unit = take_unit(units, &text);
        if (!unit)
            return false;
        total += number * (double)unit->factor;
        text += strspn(text, " ");
    } while (*text);

    /* Saturating leaves it to the caller's range check to name the limit. */
    *value = total < 1e18 ? (int64_t)(total + 0.5) : INT64_MAX; // NOLINT(bugprone-incorrect-roundings): not negative
    return true;
}

static struct units_text format(const struct unit *units, int64_t value)
{
    while (units->factor > 1 && (value == 0 || value % units->factor != 0))
        units++;
    struct units_text out;
    (void)snprintf(out.text, sizeof out.text, "%" PRId64 "%s", value / units->factor, units->name);
    return out;
}

bool units_parse_duration(const char *text, int64_t *ms)
{
    return parse(DURATIONS, text, ms);
}

bool units_parse_size(const char *text, int64_t *bytes)
{
    return parse(SIZES, text, bytes);
}

struct units_text units_duration(int64_t ms)
{
    return format(DURATIONS, ms);
}

struct units_text units_size(int64_t bytes)
{
    return format(SIZES, bytes);
}
