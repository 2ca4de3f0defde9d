/* What the libFuzzer targets share. Each other file here is one target; fuzz.dict holds words for all. */
#pragma once

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"

#define PROPERTY(condition) \
    ((condition) ? (void)0 : ((void)fprintf(stderr, "%s:%d: broken: %s\n", __FILE__, __LINE__, #condition), abort()))

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* The input up to its first NUL is `text`, and from there to its second is `other`. */
#ifndef FUZZ_TAKES_BYTES
static void fuzz(const char *text, const char *other);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    /* Each has an allocation of its exact size, so that reading past its end is caught. */
    char *text = must(strndup((const char *)data, size));
    const size_t used = strlen(text) + (strlen(text) < size);
    char *other = must(strndup((const char *)data + used, size - used));
    fuzz(text, other);
    free(text);
    free(other);
    return 0;
}
#endif
