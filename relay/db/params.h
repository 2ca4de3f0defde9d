/* The parameters of one statement, added in order. Arrays travel in PostgreSQL's binary format. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { PARAMS_MAX = 20 };

/* The element types of arrays, by their OIDs. */
enum param_type { PARAM_BYTES = 17, PARAM_BIGINT = 20, PARAM_TEXT = 25, PARAM_TIMESTAMP = 1184 };

/* PostgreSQL counts microseconds from the year 2000. */
#define POSTGRES_EPOCH_US INT64_C(946684800000000)

struct params {
    int count;
    char *values[PARAMS_MAX];
    int lengths[PARAMS_MAX];
    int is_binary[PARAMS_MAX];
    size_t capacity; /* of the latest array */
};

/* NULL adds an SQL NULL. */
void params_text(struct params *params, const char *text);
void params_int(struct params *params, int64_t number);
void params_bool(struct params *params, bool value);

/* NULL adds an SQL NULL. */
void params_bytes(struct params *params, const void *bytes, size_t length);

/* Takes a timestamptz as rows_int returned it. */
void params_timestamp(struct params *params, int64_t timestamp);

/* Adds an array, whose `count` elements must follow. A NULL text is a NULL element of any type. */
void params_array(struct params *params, enum param_type type, size_t count);
void params_element_int(struct params *params, int64_t number);
void params_element_bytes(struct params *params, const void *bytes, size_t length);
void params_element_text(struct params *params, const char *text);

void params_clear(struct params *params);
