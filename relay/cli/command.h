/* The table of commands. */
#pragma once

#include "cli/options.h"
#include "config/settings.h"
#include "ops/filter.h"

enum exit_code {
    EXIT_OK = 0,
    EXIT_WARNING = 1, /* these two are verdicts, in the manner of monitoring plugins */
    EXIT_CRITICAL = 2,
    EXIT_USAGE = 64, /* from here on, as in sysexits.h */
    EXIT_BAD_INPUT = 65,
    EXIT_UNAVAILABLE = 69,
    EXIT_FAILED = 70,
    EXIT_BUSY = 75,
    EXIT_SCHEMA = 76,
    EXIT_DENIED = 77,
    EXIT_CONFIG = 78,
    EXIT_INTERRUPTED = 130,
};

struct invocation {
    struct arguments arguments; /* the words are those after the command's name */
    struct settings *settings;
    struct db *db;        /* open, with a usable schema, if the command's row asks for that */
    struct filter filter; /* filled in by selector_read */
    bool json;
    bool error_is_logged;
    enum exit_code exit_code; /* when the command succeeds */
};

struct command {
    const char *path;
    const char *args;
    const char *summary;
    const char *details;
    const char *examples;
    uint64_t options;
    int max_words;
    enum { NEEDS_NOTHING, NEEDS_SETTINGS, NEEDS_DATABASE } needs;
    bool (*run)(struct invocation *call, struct error *err); /* NULL for a group of commands */
};

/* Ends with NULL. The first has an empty path, and is the group of all the others. */
extern const struct command *const COMMANDS[];

extern const struct command RUN, MIGRATE, STATUS, DOCTOR, REPLAY, PAUSE, RESUME, TOPOLOGY, TOPOLOGY_PLAN,
    TOPOLOGY_APPLY, CONFIG, CONFIG_CHECK, CONFIG_SHOW, ADOPT, CONSOLE;
extern const struct command REVIEW, REVIEW_LIST, REVIEW_GROUPS, REVIEW_SHOW, REVIEW_RETRY_COMMAND,
    REVIEW_DISCARD_COMMAND, REVIEW_RESTORE_COMMAND, REVIEW_EDIT_COMMAND, REVIEW_EXPORT, REVIEW_LOG;

bool invocation_load_settings(struct invocation *call, struct error *err);
bool invocation_open_database(struct invocation *call, const char *purpose, struct error *err);

void help_print(const struct command *command);
