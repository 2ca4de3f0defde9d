#include "db/params.h"

#include <assert.h>
#include <endian.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"

static void add(struct params *params, char *value, bool is_binary)
{
    assert(params->count < PARAMS_MAX);
    params->values[params->count] = value;
    params->lengths[params->count] = 0;
    params->is_binary[params->count++] = is_binary;
}

void params_text(struct params *params, const char *text)
{
    add(params, text ? xstrdup(text) : NULL, false);
}

void params_int(struct params *params, int64_t number)
{
    add(params, xasprintf("%" PRId64, number), false);
}

void params_bool(struct params *params, bool value)
{
    params_text(params, value ? "true" : "false");
}

static void append(struct params *params, const void *bytes, size_t length)
{
    const int last = params->count - 1;
    const size_t used = (size_t)params->lengths[last];
    if (used + length > params->capacity) {
        params->capacity = 2 * (used + length);
        params->values[last] = xreallocarray(params->values[last], params->capacity, 1);
    }
    memcpy(params->values[last] + used, bytes, length);
    params->lengths[last] += (int)length;
}

static void append_int32(struct params *params, uint32_t number)
{
    number = htobe32(number);
    append(params, &number, sizeof number);
}

void params_bytes(struct params *params, const void *bytes, size_t length)
{
    params->capacity = length;
    add(params, bytes ? xcalloc(length, 1) : NULL, true);
    if (bytes)
        append(params, bytes, length);
}

void params_timestamp(struct params *params, int64_t timestamp)
{
    const uint64_t big_endian = htobe64((uint64_t)timestamp);
    params_bytes(params, &big_endian, sizeof big_endian);
}

void params_array(struct params *params, enum param_type type, size_t count)
{
    params->capacity = 20 + 12 * count;
    add(params, xreallocarray(NULL, params->capacity, 1), true);
    /* Dimensions, flags, element type, length and lower bound. */
    const uint32_t header[] = {1, 0, type, (uint32_t)count, 1};
    for (size_t i = 0; i < COUNT_OF(header); i++)
        append_int32(params, header[i]);
}

void params_element_int(struct params *params, int64_t number)
{
    const uint64_t big_endian = htobe64((uint64_t)number);
    append_int32(params, sizeof big_endian);
    append(params, &big_endian, sizeof big_endian);
}

void params_element_bytes(struct params *params, const void *bytes, size_t length)
{
    append_int32(params, bytes ? (uint32_t)length : UINT32_MAX);
    if (bytes)
        append(params, bytes, length);
}

void params_element_text(struct params *params, const char *text)
{
    params_element_bytes(params, text, text ? strlen(text) : 0);
}

void params_clear(struct params *params)
{
    while (params->count > 0)
        free(params->values[--params->count]);
}
