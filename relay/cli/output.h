/* What commands print. Text from the database or the broker is never obeyed by the terminal. */
#pragma once

#include <jansson.h>
#include <stdbool.h>

#include "base/error.h"
#include "base/macros.h"
#include "base/units.h"

enum style { STYLE_PLAIN, STYLE_BOLD, STYLE_GOOD, STYLE_WARNING, STYLE_BAD };

enum cell { CELL_TEXT, CELL_NUMBER, CELL_AGE, CELL_TIME };

struct column {
    const char *title; /* NULL ends the list */
    const char *key;
    enum cell cell;
};

/* On one line. Takes over the reference. */
void output_json(json_t *value);

/* Takes over JSON text, or fails if a call that failed gave none. With `as_json` it prints it as it is, and leaves
 * *parsed NULL. */
bool output_or_parse(char *text, bool as_json, json_t **parsed, struct error *err);

/* Prints safely, in colour only on a terminal. Line breaks in the arguments are escaped too, so they must
 * come from output_newline. */
void output_styled(enum style style, const char *format, ...) PRINTF_LIKE(2, 3);
void output_newline(void);
#define output_line(...) (output_styled(STYLE_PLAIN, __VA_ARGS__), output_newline())

/* A member as it would stand in a table. The caller frees it. */
char *output_cell(const json_t *object, const char *key, enum cell cell);
void output_table(const struct column *columns, const json_t *rows);

struct units_text output_age(double seconds);

/* A member's text, or "" if it has none; and its whole number, or 0. */
const char *text_of(const json_t *object, const char *key);
long long number_of(const json_t *object, const char *key);

const char *plural(long long count);
