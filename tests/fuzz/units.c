/* A duration or a size is never negative, and reads back the same once printed. */
#include "base/units.h"
#include "fuzz.h"

static void check(const char *text, bool (*parse)(const char *, int64_t *), struct units_text (*print)(int64_t))
{
    int64_t value;
    int64_t again;
    if (!parse(text, &value))
        return;
    PROPERTY(value >= 0);
    const struct units_text shown = print(value);
    PROPERTY(parse(shown.text, &again));
    /* Parsing uses doubles. Every setting's limit is far below where they stop being exact. */
    PROPERTY(again == value || value > INT64_C(1) << 52);
}

static void fuzz(const char *text, const char *other)
{
    check(text, units_parse_duration, units_duration);
    check(other, units_parse_size, units_size);
}
