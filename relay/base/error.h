/* A function that can fail takes a struct error last, and returns false or NULL after filling it in. */
#pragma once

#include <stdbool.h>

#include "base/macros.h"

enum error_kind {
    ERROR_USAGE,       /* the command line is wrong */
    ERROR_CONFIG,      /* the settings are wrong */
    ERROR_INPUT,       /* a value was refused, or names nothing */
    ERROR_UNAVAILABLE, /* a server cannot be reached, or stopped answering */
    ERROR_SCHEMA,      /* the database has no schema that this program can use */
    ERROR_DENIED,      /* the database role lacks a privilege */
    ERROR_BUSY,        /* a lock was not granted in time; nothing changed */
    ERROR_DEPOSED,     /* another relay leads now */
    ERROR_INTERRUPTED, /* the operator said no, or pressed Ctrl-C */
    ERROR_OTHER,
};

struct error {
    enum error_kind kind;
    char message[1024];
};

/* Both return false, so that a caller can return their result. */
bool error_set(struct error *err, enum error_kind kind, const char *format, ...) PRINTF_LIKE(3, 4);
bool error_wrap(struct error *err, const char *format, ...) PRINTF_LIKE(2, 3);
