#include "cli/output.h"

#include <libsmartcols/libsmartcols.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "base/json.h"
#include "base/memory.h"
#include "base/text.h"

static void print_json(char *text)
{
    text_print_json(stdout, text);
    output_newline();
    free(text);
}

void output_json(json_t *value)
{
    print_json(must(json_dumps(value, JSON_ENCODE_ANY | JSON_REAL_PRECISION(15))));
    json_decref(value);
}

bool output_or_parse(char *text, bool as_json, json_t **parsed, struct error *err)
{
    *parsed = NULL;
    if (!text)
        return false;
    if (as_json) {
        print_json(text);
        return true;
    }
    *parsed = json_from_database(text, err);
    free(text);
    return *parsed != NULL;
}

static bool wants_colour(void)
{
    const char *no_colour = getenv("NO_COLOR");
    const char *terminal = getenv("TERM");
    return isatty(STDOUT_FILENO) && !(no_colour && *no_colour) && !(terminal && strcmp(terminal, "dumb") == 0);
}

void output_styled(enum style style, const char *format, ...)
{
    static const char *const CODES[] = {
        [STYLE_BOLD] = "1", [STYLE_GOOD] = "32", [STYLE_WARNING] = "33", [STYLE_BAD] = "1;31"};
    char *text = NULL;
    va_list arguments;
    va_start(arguments, format);
    const int length = vasprintf(&text, format, arguments);
    va_end(arguments);

    const bool coloured = style != STYLE_PLAIN && wants_colour();
    if (coloured)
        printf("\033[%sm", CODES[style]);
    text_print_safely(stdout, must(length < 0 ? NULL : text));
    if (coloured)
        printf("\033[0m");
    free(text);
}

void output_newline(void)
{
    (void)putchar('\n');
}

struct units_text output_age(double seconds)
{
    static const struct {
        double below;
        double unit;
        const char *name;
    } STEPS[] = {{1, 0.001, "ms"}, {120, 1, "s"}, {7200, 60, "m"}, {172800, 3600, "h"}, {0, 86400, "d"}};
    size_t i = seconds < 0.001 ? 1 : 0;
    while (i + 1 < COUNT_OF(STEPS) && seconds >= STEPS[i].below)
        i++;
    struct units_text age;
    (void)snprintf(age.text, sizeof age.text, "%lld%s", seconds > 0 ? (long long)(seconds / STEPS[i].unit) : 0,
                   STEPS[i].name);
    return age;
}

static char *local_time(const char *iso)
{
    struct tm parts = {0};
    const char *rest = strptime(iso, "%FT%T", &parts);
    if (!rest || !strptime(rest + strspn(rest, ".0123456789"), "%z", &parts))
        return xstrdup(iso);
    const long offset = parts.tm_gmtoff;
    const time_t instant = timegm(&parts) - offset;
    char text[64];
    (void)strftime(text, sizeof text, "%F %T", localtime_r(&instant, &parts));
    return xstrdup(text);
}

char *output_cell(const json_t *object, const char *key, enum cell cell)
{
    const json_t *value = json_object_get(object, key);
    if (!value || json_is_null(value))
        return xstrdup("-");
    if (cell == CELL_AGE)
        return xstrdup(output_age(json_number_value(value)).text);
    if (!json_is_string(value))
        return must(json_dumps(value, JSON_ENCODE_ANY | JSON_REAL_PRECISION(15)));
    if (cell == CELL_TIME)
        return local_time(json_string_value(value));
    return xstrdup(json_string_length(value) ? json_string_value(value) : "''");
}

static char *escaped(char *text)
{
    char *safe;
    size_t length;
    FILE *out = must(open_memstream(&safe, &length));
    text_print_safely(out, text);
    (void)fclose(out);
    free(text);
    return safe;
}

void output_table(const struct column *columns, const json_t *rows)
{
    struct libscols_table *table = must(scols_new_table());
    scols_table_enable_noencoding(table, true);
    scols_table_set_column_separator(table, "  ");
    for (const struct column *column = columns; column->title; column++) {
        const bool is_number = column->cell == CELL_NUMBER || column->cell == CELL_AGE;
        scols_table_new_column(table, column->title, 0, is_number ? SCOLS_FL_RIGHT : 0);
    }
    for (size_t row = 0; row < json_array_size(rows); row++) {
        struct libscols_line *line = must(scols_table_new_line(table, NULL));
        for (size_t i = 0; columns[i].title; i++)
            scols_line_refer_data(line, i,
                                  escaped(output_cell(json_array_get(rows, row), columns[i].key, columns[i].cell)));
    }
    /* Nothing is cut to fit: half of an id or of an error is of no use. */
    scols_table_set_termforce(table, SCOLS_TERMFORCE_NEVER);
    scols_print_table(table);
    scols_unref_table(table);
}

const char *text_of(const json_t *object, const char *key)
{
    const char *text = json_string_value(json_object_get(object, key));
    return text ? text : "";
}

long long number_of(const json_t *object, const char *key)
{
    return json_integer_value(json_object_get(object, key));
}

const char *plural(long long count)
{
    return count == 1 ? "" : "s";
}
