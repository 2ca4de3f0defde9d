/* The daemon's log, on standard error: fixed event names with fields, one line each. Never log a payload or
 * a password. */
#pragma once

#include <stddef.h>
#include <stdint.h>

enum log_level { LOG_LEVEL_DEBUG, LOG_LEVEL_INFO, LOG_LEVEL_WARN, LOG_LEVEL_ERROR };
enum log_format { LOG_FORMAT_TEXT, LOG_FORMAT_JSON };

extern const char *const LOG_LEVEL_NAMES[];
extern const char *const LOG_FORMAT_NAMES[];

struct log_field {
    const char *name;
    const char *text; /* NULL for a number */
    int64_t number;
};

#define LOG_STR(name, value) \
    {                        \
        name, value, 0       \
    }
#define LOG_INT(name, value)         \
    {                                \
        name, NULL, (int64_t)(value) \
    }

#define LOG_AT(level, event, ...) log_write(level, event, (const struct log_field[]){__VA_ARGS__ __VA_OPT__(, ){0}})
#define log_debug(...) LOG_AT(LOG_LEVEL_DEBUG, __VA_ARGS__)
#define log_info(...) LOG_AT(LOG_LEVEL_INFO, __VA_ARGS__)
#define log_warn(...) LOG_AT(LOG_LEVEL_WARN, __VA_ARGS__)
#define log_error(...) LOG_AT(LOG_LEVEL_ERROR, __VA_ARGS__)

void log_configure(enum log_level level, enum log_format format);
void log_write(enum log_level level, const char *event, const struct log_field *fields);
