#include "base/log.h"

#include <jansson.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "base/memory.h"
#include "base/text.h"

const char *const LOG_LEVEL_NAMES[] = {"debug", "info", "warn", "error", NULL};
const char *const LOG_FORMAT_NAMES[] = {"text", "json", NULL};

static _Atomic enum log_level threshold = LOG_LEVEL_INFO;
static _Atomic enum log_format line_format = LOG_FORMAT_TEXT;

void log_configure(enum log_level level, enum log_format format)
{
    threshold = level;
    line_format = format;
}

static char *timestamp(void)
{
    struct timespec now;
    struct tm utc;
    char seconds[32];
    clock_gettime(CLOCK_REALTIME, &now);
    (void)strftime(seconds, sizeof seconds, "%FT%T", gmtime_r(&now.tv_sec, &utc));
    return xasprintf("%s.%03ldZ", seconds, now.tv_nsec / 1000000);
}

static json_t *field_value(const struct log_field *field)
{
    if (!field->text)
        return json_integer(field->number);
    char *text = xstrdup(field->text);
    text_mend_utf8(text);
    json_t *value = json_string(text);
    free(text);
    return value;
}

static void print_json(FILE *out, const char *time, const char *level, const char *event,
                       const struct log_field *fields)
{
    json_t *line = json_pack("{ssssss}", "time", time, "level", level, "event", event);
    for (; fields->name; fields++)
        json_object_set_new(line, fields->name, field_value(fields));
    json_dumpf(line, out, JSON_COMPACT | JSON_ENSURE_ASCII);
    json_decref(line);
}

static void print_text(FILE *out, const char *time, const char *level, const char *event,
                       const struct log_field *fields)
{
    (void)fprintf(out, "%s %-5s %s", time, level, event);
    for (; fields->name; fields++) {
        json_t *value = field_value(fields);
        char *quoted = must(json_dumps(value, JSON_ENCODE_ANY));
        (void)fprintf(out, " %s=", fields->name);
        text_print_safely(out, quoted);
        free(quoted);
        json_decref(value);
    }
}

void log_write(enum log_level level, const char *event, const struct log_field *fields)
{
    if (level < threshold)
        return;

    /* One write for the whole line, so that threads do not interleave. */
    char *line;
    size_t length;
    FILE *out = must(open_memstream(&line, &length));
    char *time = timestamp();
    (line_format == LOG_FORMAT_JSON ? print_json : print_text)(out, time, LOG_LEVEL_NAMES[level], event, fields);
    (void)fputc('\n', out);
    (void)fclose(out);
    (void)fwrite(line, 1, length, stderr);
    free(line);
    free(time);
}
