/* Every option of every command, and one parsed command line. */
#pragma once

#include <stdint.h>

#include "base/error.h"

enum option_id {
    OPTION_MESSAGE_ID,
    OPTION_EXCHANGE,
    OPTION_ROUTING_KEY,
    OPTION_ORDERING_KEY,
    OPTION_CAUSE,
    OPTION_SOURCE,
    OPTION_SINCE,
    OPTION_UNTIL,
    OPTION_OLDER_THAN,
    OPTION_ALL,
    OPTION_SET_EXCHANGE,
    OPTION_SET_ROUTING_KEY,
    OPTION_SET_HEADERS,
    OPTION_SET_PAYLOAD,
    OPTION_PAYLOAD_FILE,
    OPTION_BYTES_FILE,
    OPTION_NEW_IDS,
    OPTION_LIMIT,
    OPTION_RATE,
    OPTION_DRY_RUN,
    OPTION_YES,
    OPTION_REASON,
    OPTION_WATCH,
    OPTION_INTERVAL,
    OPTION_TO,
    OPTION_PRESET,
    OPTION_UNSENT,
    OPTION_ORDER_BY,
    OPTION_THEN,
    OPTION_UNDO,
    OPTION_PRINT,
    OPTION_WAIT,
    OPTION_PORT,
    OPTION_JSON,
    OPTION_CONFIG,
    OPTION_HELP,
    OPTION_VERSION,
    OPTION_COUNT,
};

#define WITH(id) (UINT64_C(1) << OPTION_##id)

struct option_row {
    const char *name;
    const char *value; /* its name in the help; NULL for a flag */
    const char *help;
    char letter;
};

extern const struct option_row OPTIONS[OPTION_COUNT];

struct arguments {
    const char *option[OPTION_COUNT]; /* NULL when not given; "" for a flag */
    char **words;
    int word_count;
};

/* Options may stand anywhere among the words. */
bool arguments_parse(int argc, char **argv, struct arguments *arguments, struct error *err);

/* The options given, as WITH() bits. */
uint64_t arguments_given(const struct arguments *arguments);

/* These leave the value alone if the option was not given. */
bool option_count(const struct arguments *arguments, enum option_id id, int64_t *count, struct error *err);
bool option_duration(const struct arguments *arguments, enum option_id id, int64_t *ms, struct error *err);
