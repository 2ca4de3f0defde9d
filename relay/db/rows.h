/* The result of a statement, in binary format. Text stays valid until the rows are freed. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "core/event.h"

struct pg_result;

size_t rows_count(const struct pg_result *rows);

/* For integer, bigint and timestamptz. Returns `if_null` for NULL. */
int64_t rows_int(const struct pg_result *rows, size_t row, int column, int64_t if_null);
bool rows_bool(const struct pg_result *rows, size_t row, int column);

/* For text, json and bytea. The bytes are followed by a NUL. */
struct span rows_span(const struct pg_result *rows, size_t row, int column);
const char *rows_text(const struct pg_result *rows, size_t row, int column);

/* Returns whether there were any to free, which makes it the way to finish a call whose result is unused. */
bool rows_free(struct pg_result *rows);
