#include "ops/moment.h"

#include <regex.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "base/memory.h"
#include "base/text.h"
#include "base/units.h"

#define CENTURY_MS (INT64_C(36525) * 86400000)

static const char ISO_8601[] = "^([0-9]{4}-[0-9]{2}-[0-9]{2})?[T ]?"
                               "(([0-9]{1,2}:[0-9]{2})(:[0-9]{2}([.][0-9]+)?)?)? ?"
                               "(Z|UTC|[+-][0-9]{2}(:?[0-9]{2})?)?$";
enum { PART_DATE = 1, PART_TIME, PART_HOUR_AND_MINUTE, PART_ZONE = 6, PART_COUNT };

static char *part_or(const char *text, regmatch_t part, const char *fallback)
{
    return part.rm_so < 0 ? xstrdup(fallback) : must(strndup(text + part.rm_so, (size_t)(part.rm_eo - part.rm_so)));
}

/* Fills in what is missing, and leaves it to PostgreSQL to refuse a 30th of February. */
static char *complete(const char *text, const regmatch_t *parts, int days_back)
{
    const time_t now = time(NULL);
    struct tm local;
    char today[16];
    localtime_r(&now, &local);
    local.tm_mday -= days_back;
    local.tm_isdst = -1;
    (void)mktime(&local);
    (void)strftime(today, sizeof today, "%F", &local);

    char *date = part_or(text, parts[PART_DATE], today);
    char *time_of_day = part_or(text, parts[PART_TIME], "00:00");
    char local_zone[8];
    local = (struct tm){.tm_isdst = -1};
    strptime(date, "%F", &local);
    strptime(time_of_day, "%R", &local);
    (void)mktime(&local);
    (void)strftime(local_zone, sizeof local_zone, "%z", &local);

    char *zone = part_or(text, parts[PART_ZONE], local_zone);
    char *whole = xasprintf("%s %s %s", date, time_of_day, zone);
    free(date);
    free(time_of_day);
    free(zone);
    return whole;
}

static char *absolute(const char *text)
{
    const bool is_yesterday = strcasecmp(text, "yesterday") == 0;
    if (is_yesterday || strcasecmp(text, "today") == 0)
        text = "00:00";
    regex_t pattern;
    regmatch_t parts[PART_COUNT];
    if (regcomp(&pattern, ISO_8601, REG_EXTENDED | REG_ICASE) != 0)
        abort();
    const bool matches = regexec(&pattern, text, PART_COUNT, parts, 0) == 0 &&
                         (parts[PART_DATE].rm_so >= 0 || parts[PART_TIME].rm_so >= 0);
    regfree(&pattern);
    return matches ? complete(text, parts, is_yesterday) : NULL;
}

static bool relative(char *text, int64_t *ago_ms)
{
    const size_t length = strlen(text);
    if (length > 4 && strcasecmp(text + length - 4, " ago") == 0)
        text[length - 4] = '\0';
    *ago_ms = 0;
    return strcasecmp(text, "now") == 0 || (units_parse_duration(text, ago_ms) && *ago_ms <= CENTURY_MS);
}

char *moment_resolve(struct db *db, const char *text, struct error *err)
{
    char *trimmed = text_trim(xstrdup(text));
    char *timestamp = absolute(trimmed);
    int64_t ago_ms = 0;
    const bool understood = timestamp || relative(trimmed, &ago_ms);
    free(trimmed);
    if (!understood) {
        error_set(err, ERROR_USAGE,
                  "\"%s\" is not a time such as 2h, yesterday, 14:30, 2025-03-01 or 2025-03-01T14:30Z", text);
        return NULL;
    }

    struct params params = {0};
    params_text(&params, timestamp);
    params_int(&params, ago_ms);
    free(timestamp);
    return db_call_json(db, "SELECT to_json(coalesce($1, now() - $2::bigint * interval '1 ms')) #>> '{}'", &params,
                        err);
}
