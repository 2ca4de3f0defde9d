#include "base/json.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"

static size_t string_length(const char *quoted)
{
    size_t length = 1;
    while (quoted[length] && quoted[length] != '"')
        length += quoted[length] == '\\' && quoted[length + 1] ? 2 : 1;
    return length + (quoted[length] == '"');
}

static void print_number(FILE *out, const char *number, int length)
{
    char *integer_end;
    errno = 0;
    (void)strtoll(number, &integer_end, 10);
    const bool is_huge_integer = errno == ERANGE && integer_end == number + length;
    if (isinf(strtod(number, NULL)))
        (void)fprintf(out, "\"%.*s\"", length, number);
    else
        (void)fprintf(out, "%.*s%s", length, number, is_huge_integer ? ".0" : "");
}

static char *with_numbers_in_range(const char *text)
{
    char *result;
    size_t result_length;
    FILE *out = must(open_memstream(&result, &result_length));
    for (size_t length; *text; text += length) {
        if (strchr("-0123456789", *text)) {
            length = strspn(text, "-+.eE0123456789");
            print_number(out, text, (int)length);
        } else {
            length = *text == '"' ? string_length(text) : 1;
            (void)fwrite(text, 1, length, out);
        }
    }
    (void)fclose(out);
    return result;
}

json_t *json_from_database(const char *text, struct error *err)
{
    json_error_t problem;
    json_t *value = json_loads(text, JSON_DECODE_ANY, &problem);
    if (!value && json_error_code(&problem) == json_error_numeric_overflow) {
        char *in_range = with_numbers_in_range(text);
        value = json_loads(in_range, JSON_DECODE_ANY, &problem);
        free(in_range);
    }
    if (!value)
        error_set(err, ERROR_OTHER, "the database's answer cannot be read as JSON: %s", problem.text);
    return value;
}
