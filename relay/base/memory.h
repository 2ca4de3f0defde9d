/* Allocation that aborts instead of failing. Every undelivered event is in the database, so a restart is
 * the complete recovery. */
#pragma once

#include <stddef.h>

#include "base/macros.h"

void *must(void *allocated) __attribute__((returns_nonnull));
void *xcalloc(size_t count, size_t size) __attribute__((returns_nonnull));
void *xreallocarray(void *old, size_t count, size_t size) __attribute__((returns_nonnull));
char *xstrdup(const char *text) __attribute__((returns_nonnull));
char *xasprintf(const char *format, ...) PRINTF_LIKE(1, 2) __attribute__((returns_nonnull));
