/* Handling of text that comes from users and servers. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>

#include "base/error.h"

bool text_is_utf8(const char *bytes, size_t length);

/* Replaces each byte that is not part of valid UTF-8 with '?'. Text cut to a length may end in one. */
void text_mend_utf8(char *text);

/* Makes text of any bytes: a NUL, what is not UTF-8, and with `ascii` all else above 127, come out as \xNN.
 * The caller frees it. */
char *text_from_bytes(const char *bytes, size_t length, bool ascii);

/* Turns each run of white space into one space, and trims the end. */
void text_join_lines(char *text);

/* Writes text so that a terminal shows it and does not obey it: control characters, line breaks and
 * invalid bytes come out as \xNN. */
void text_print_safely(FILE *out, const char *text);

/* The same for JSON text, which stays equal as JSON and comes out on one line. */
void text_print_json(FILE *out, const char *json);

/* How many single-character edits separate two names, ignoring case. */
size_t text_distance(const char *a, const char *b);

/* Removes white space from both ends, in place. */
char *text_trim(char *text);

/* Reads a file of at most max_bytes. A NUL follows its bytes. */
char *file_read(const char *path, size_t max_bytes, size_t *length, struct error *err);

/* Reads a text file the same however it was saved: with a byte order mark, CRLF or CR, or as UTF-16. */
char *text_read_file(const char *path, size_t max_bytes, struct error *err);

/* Reads the first line of a file. */
char *text_read_secret(const char *path, struct error *err);
