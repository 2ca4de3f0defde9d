#include "base/text.h"

#include <ctype.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <uniconv.h>
#include <unistr.h>

#include "base/memory.h"

bool text_is_utf8(const char *bytes, size_t length)
{
    return u8_check((const uint8_t *)bytes, length) == NULL;
}

void text_mend_utf8(char *text)
{
    const char *end = text + strlen(text);
    const uint8_t *bad = (const uint8_t *)text;
    while ((bad = u8_check(bad, (size_t)(end - (const char *)bad))))
        text[(const char *)bad - text] = '?';
}

char *text_from_bytes(const char *bytes, size_t length, bool ascii)
{
    char *text = xreallocarray(NULL, length + 1, 4);
    char *out = text;
    for (size_t at = 0; at < length;) {
        const unsigned char byte = (unsigned char)bytes[at];
        const int width = byte < 0x80 ? byte != 0 : ascii ? 0 : u8_mblen((const uint8_t *)bytes + at, length - at);
        if (width > 0)
            out = mempcpy(out, bytes + at, (size_t)width);
        else
            out += sprintf(out, "\\x%02x", byte);
        at += (size_t)MAX(width, 1);
    }
    *out = '\0';
    return text;
}

void text_join_lines(char *text)
{
    char *out = text;
    for (const char *in = text; *in; in++) {
        if (!isspace((unsigned char)*in))
            *out++ = *in;
        else if (out > text && in[1] && !isspace((unsigned char)in[1]))
            *out++ = ' ';
    }
    *out = '\0';
}

static bool is_control(ucs4_t c)
{
    const bool reorders = (c >= 0x202a && c <= 0x202e) || (c >= 0x2066 && c <= 0x2069);
    return c < 0x20 || (c >= 0x7f && c <= 0x9f) || reorders;
}

/* Writes up to the first character that needs care, and returns where that is. */
static const char *print_harmless(FILE *out, const char *text)
{
    const char *end = text;
    ucs4_t c;
    for (int length; (length = u8_strmbtouc(&c, (const uint8_t *)end)) > 0 && !is_control(c);)
        end += length;
    (void)fwrite(text, 1, (size_t)(end - text), out);
    return end;
}

void text_print_safely(FILE *out, const char *text)
{
    for (; *(text = print_harmless(out, text)); text++)
        (void)fprintf(out, "\\x%02x", (unsigned char)*text);
}

void text_print_json(FILE *out, const char *json)
{
    while (*(json = print_harmless(out, json))) {
        ucs4_t c;
        json += u8_mbtouc(&c, (const uint8_t *)json, strnlen(json, 4));
        /* Within a string these are escaped already, so a raw one is white space. */
        if (c >= 0x20)
            (void)fprintf(out, "\\u%04x", (unsigned)c);
    }
}

size_t text_distance(const char *a, const char *b)
{
    const size_t b_length = strlen(b);
    size_t *row = xcalloc(b_length + 1, sizeof *row);
    for (size_t j = 0; j <= b_length; j++)
        row[j] = j;
    for (; *a; a++) {
        size_t diagonal = row[0]++;
        for (size_t j = 1; j <= b_length; j++) {
            const size_t replace = diagonal + (tolower((unsigned char)*a) != tolower((unsigned char)b[j - 1]));
            diagonal = row[j];
            row[j] = MIN(replace, MIN(row[j], row[j - 1]) + 1);
        }
    }
    const size_t distance = row[b_length];
    free(row);
    return distance;
}

char *text_trim(char *text)
{
    size_t length = strlen(text);
    while (length > 0 && isspace((unsigned char)text[length - 1]))
        text[--length] = '\0';
    const size_t indent = strspn(text, " \t\r\n");
    return memmove(text, text + indent, length - indent + 1);
}

/* Returns the bytes as a UTF-8 string with no byte order mark and no carriage returns, or NULL. */
static char *decode(const char *bytes, size_t length)
{
    uint8_t *converted = NULL;
    if (strncmp(bytes, "\xff\xfe", 2) == 0 || strncmp(bytes, "\xfe\xff", 2) == 0) {
        converted = u8_conv_from_encoding("UTF-16", iconveh_error, bytes, length, NULL, NULL, &length);
        bytes = (const char *)converted;
    }
    char *text = bytes && !memchr(bytes, '\0', length) ? xcalloc(length + 1, 1) : NULL;
    char *out = text;
    for (size_t i = text && length >= 3 && memcmp(bytes, "\xef\xbb\xbf", 3) == 0 ? 3 : 0; text && i < length; i++) {
        if (bytes[i] != '\r')
            *out++ = bytes[i];
        else if (i + 1 == length || bytes[i + 1] != '\n')
            *out++ = '\n';
    }
    free(converted);
    return text;
}

char *file_read(const char *path, size_t max_bytes, size_t *length, struct error *err)
{
    FILE *file = fopen(path, "rbe");
    char *bytes = xcalloc(max_bytes + 2, 1);
    *length = file ? fread(bytes, 1, max_bytes + 1, file) : 0;
    const bool ok = file && !ferror(file)
                        ? *length <= max_bytes ||
                              error_set(err, ERROR_INPUT, "%s: larger than the limit of %zu bytes", path, max_bytes)
                        : error_set(err, ERROR_INPUT, "%s: %m", path);
    if (file)
        (void)fclose(file);
    if (ok)
        return bytes;
    free(bytes);
    return NULL;
}

char *text_read_file(const char *path, size_t max_bytes, struct error *err)
{
    size_t length;
    char *bytes = file_read(path, max_bytes, &length, err);
    char *text = bytes ? decode(bytes, length) : NULL;
    if (bytes && !text)
        error_set(err, ERROR_INPUT, "%s: not a text file", path);
    free(bytes);
    return text;
}

char *text_read_secret(const char *path, struct error *err)
{
    char *secret = text_read_file(path, 65536, err);
    if (secret)
        secret[strcspn(secret, "\n")] = '\0';
    return secret;
}
