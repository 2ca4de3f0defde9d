#include "config/syntax.h"

#include <ctype.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"

enum { MAX_DEPTH = 16, MAX_NAMES = 10000 };

static const char *past_string(const char *at)
{
    for (at++; *at && *at != '"' && *at != '\n'; at++)
        at += at[0] == '\\' && at[1];
    return *at == '"' ? at + 1 : NULL;
}

static bool wraps_at_32_bits(const char *at)
{
    char *end;
    const unsigned long long number = strtoull(at, &end, tolower((unsigned char)at[1]) == 'x' ? 16 : 10);
    return number > INT32_MAX && *end != 'L' && *end != '.';
}

static const char *past_word(const char *at)
{
    while (isalnum((unsigned char)*at) || *at == '_' || *at == '.')
        at++;
    return at;
}

/* Returns the first trap and leaves *at on it, or returns NULL. */
static const char *find_trap(const char **at)
{
    int depth = 0;
    int names = 0;
    for (const char *next; **at; *at = next) {
        const char *token = *at;
        next = token + 1;
        if (*token == '#' || strncmp(token, "//", 2) == 0) {
            next = token + strcspn(token, "\n");
        } else if (strncmp(token, "/*", 2) == 0) {
            if (!(next = strstr(token + 2, "*/")))
                return "this comment is never closed";
            next += 2;
        } else if (*token == '"') {
            if (!(next = past_string(token)))
                return "this string is not closed on its line";
        } else if (*token == '@') {
            return "@include is not supported; use OUTBOX_* variables or a password_file for what differs";
        } else if (isdigit((unsigned char)*token) && wraps_at_32_bits(token)) {
            return "this number is out of range";
        } else if (past_word(token) > token) {
            next = past_word(token);
            if (!isdigit((unsigned char)*token) && memchr(token + 1, '.', (size_t)(next - token - 1)))
                return "text needs double quotes, and a setting goes in its group: retry = { max_attempts = 5; };";
            if (++names > MAX_NAMES)
                return "the file has too many settings";
        } else if ((depth += (strchr("{([", *token) != NULL) - (strchr("})]", *token) != NULL)) > MAX_DEPTH) {
            return "groups are nested too deeply";
        }
    }
    return NULL;
}

bool syntax_parse(const char *path, const char *text, config_t *tree, struct error *err)
{
    const char *at = text;
    const char *trap = find_trap(&at);
    if (trap) {
        int line = 1;
        for (; text < at; text++)
            line += *text == '\n';
        return error_set(err, ERROR_CONFIG, "%s:%d: %s", path, line, trap);
    }

    /* A comment on a last line without its newline is a syntax error. */
    char *terminated = xasprintf("%s\n", text);
    const bool ok = config_read_string(tree, terminated) == CONFIG_TRUE;
    free(terminated);
    return ok || error_set(err, ERROR_CONFIG, "%s:%d: %s", path, config_error_line(tree), config_error_text(tree));
}
