/* What is printed is UTF-8 with nothing that a terminal obeys, and JSON keeps its value. */
#include <jansson.h>

#include "base/text.h"
#include "fuzz.h"

static char *printed(void (*print)(FILE *, const char *), const char *text)
{
    char *shown;
    size_t length;
    FILE *out = must(open_memstream(&shown, &length));
    print(out, text);
    PROPERTY(fclose(out) == 0 && text_is_utf8(shown, length));
    for (const unsigned char *c = (const unsigned char *)shown; *c; c++)
        PROPERTY(*c >= 0x20 && *c != 0x7f && !(c[0] == 0xc2 && c[1] <= 0x9f));
    PROPERTY(!strstr(shown, "\xe2\x80\xae")); // NOLINT(misc-misleading-bidirectional): the one that is looked for
    return shown;
}

static void check_json(const char *text)
{
    char *shown = printed(text_print_json, text);
    json_t *before = json_loads(text, JSON_DECODE_ANY, NULL);
    json_t *after = json_loads(shown, JSON_DECODE_ANY, NULL);
    PROPERTY(!before || json_equal(before, after));
    json_decref(before);
    json_decref(after);
    free(shown);
}

static void fuzz(const char *text, const char *other)
{
    free(printed(text_print_safely, text));
    check_json(text);
    char *quoted = xasprintf("\"%s\"", text);
    check_json(quoted);
    free(quoted);

    char *mended = xstrdup(other);
    text_mend_utf8(mended);
    PROPERTY(strlen(mended) == strlen(other) && text_is_utf8(mended, strlen(mended)));
    text_join_lines(text_trim(mended));
    PROPERTY(!strchr(mended, '\n') && text_is_utf8(mended, strlen(mended)));
    free(mended);
}
