#include "cli/options.h"

#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/units.h"

const struct option_row OPTIONS[OPTION_COUNT] = {
    [OPTION_MESSAGE_ID] = {"message-id", "ID", "this message id, even if it is a number"},
    [OPTION_EXCHANGE] = {"exchange", "NAME", "only this exchange; '' is the default exchange"},
    [OPTION_ROUTING_KEY] = {"routing-key", "PATTERN", "only these routing keys; * is one word, # any number"},
    [OPTION_ORDERING_KEY] = {"ordering-key", "KEY", "only this ordering key"},
    [OPTION_CAUSE] = {"cause", "CAUSE", "only this cause, as 'review groups' shows it"},
    [OPTION_SOURCE] = {"source", "SOURCE", "only from outbox, inbox or dead_letter"},
    [OPTION_SINCE] = {"since", "TIME", "only from this time on: 2h, today, 14:30, 2025-03-01, ISO 8601"},
    [OPTION_UNTIL] = {"until", "TIME", "only before this time"},
    [OPTION_OLDER_THAN] = {"older-than", "TIME", "the same as --until"},
    [OPTION_ALL] = {"all", NULL, "every event"},
    [OPTION_SET_EXCHANGE] = {"set-exchange", "NAME", "change the exchange"},
    [OPTION_SET_ROUTING_KEY] = {"set-routing-key", "KEY", "change the routing key"},
    [OPTION_SET_HEADERS] = {"set-headers", "JSON", "replace the headers; null removes them"},
    [OPTION_SET_PAYLOAD] = {"set-payload", "JSON", "replace the payload"},
    [OPTION_PAYLOAD_FILE] = {"payload-file", "FILE", "replace the payload with the JSON in FILE"},
    [OPTION_BYTES_FILE] = {"bytes-file", "FILE", "replace the payload with the exact bytes of FILE"},
    [OPTION_NEW_IDS] = {"new-ids", NULL, "give the copies new message ids"},
    [OPTION_LIMIT] = {"limit", "N", "at most N"},
    [OPTION_RATE] = {"rate", "N", "at most N events a second"},
    [OPTION_DRY_RUN] = {"dry-run", NULL, "only count", 'n'},
    [OPTION_YES] = {"yes", NULL, "do not ask", 'y'},
    [OPTION_REASON] = {"reason", "TEXT", "why, for the log"},
    [OPTION_WATCH] = {"watch", NULL, "refresh until interrupted", 'w'},
    [OPTION_INTERVAL] = {"interval", "DURATION", "refresh this often (default 2s)"},
    [OPTION_TO] = {"to", "EXCHANGE", "send every row to this exchange"},
    [OPTION_PRESET] = {"preset", "NAME", "start from a known mapping: debezium"},
    [OPTION_UNSENT] = {"unsent", "CONDITION", "the existing rows to take over; true for all, false for none"},
    [OPTION_ORDER_BY] = {"order-by", "COLUMNS", "their order (default: an integer primary key)"},
    [OPTION_THEN] = {"then", "ACTION", "once a row is enqueued: delete, or assignments as after SET"},
    [OPTION_UNDO] = {"undo", NULL, "remove the trigger"},
    [OPTION_PRINT] = {"print", NULL, "print the SQL instead of running it"},
    [OPTION_WAIT] = {"wait", "DURATION", "give up after waiting this long (default 5m)"},
    [OPTION_PORT] = {"port", "N", "listen on this port of 127.0.0.1 (default: any free one)"},
    [OPTION_JSON] = {"json", NULL, "print JSON"},
    [OPTION_CONFIG] = {"config", "FILE", "read settings from FILE (default $OUTBOX_CONFIG); variables override it",
                       'c'},
    [OPTION_HELP] = {"help", NULL, "show this help", 'h'},
    [OPTION_VERSION] = {"version", NULL, "show the version", 'V'},
};

/* What getopt_long returns for an option. */
static int code_of(int id)
{
    return OPTIONS[id].letter ? OPTIONS[id].letter : 256 + id;
}

bool arguments_parse(int argc, char **argv, struct arguments *arguments, struct error *err)
{
    struct option table[OPTION_COUNT + 1] = {0};
    char letters[2 * OPTION_COUNT + 2] = ":";
    for (int id = 0; id < OPTION_COUNT; id++) {
        const struct option_row *row = &OPTIONS[id];
        table[id] = (struct option){row->name, row->value ? required_argument : no_argument, NULL, code_of(id)};
        if (row->letter)
            (void)snprintf(letters + strlen(letters), 3, "%c%s", row->letter, row->value ? ":" : "");
    }

    *arguments = (struct arguments){0};
    for (int code; (code = getopt_long(argc, argv, letters, table, NULL)) != -1;) {
        int id = 0;
        while (id < OPTION_COUNT && code_of(id) != code)
            id++;
        if (code == ':')
            return error_set(err, ERROR_USAGE, "%s needs a value", argv[optind - 1]);
        if (id == OPTION_COUNT && optopt > 0 && optopt < 256)
            return error_set(err, ERROR_USAGE, "there is no option -%c", optopt);
        if (id == OPTION_COUNT)
            return error_set(err, ERROR_USAGE, "there is no option %s", argv[optind - 1]);
        /* Dropping one of two filters in silence would act on the wrong events. */
        if (arguments->option[id] && OPTIONS[id].value)
            return error_set(err, ERROR_USAGE, "--%s is given twice", OPTIONS[id].name);
        arguments->option[id] = optarg ? optarg : "";
    }
    arguments->words = argv + optind;
    arguments->word_count = argc - optind;
    return true;
}

uint64_t arguments_given(const struct arguments *arguments)
{
    uint64_t given = 0;
    for (int id = 0; id < OPTION_COUNT; id++)
        given |= (uint64_t)(arguments->option[id] != NULL) << id;
    return given;
}

bool option_count(const struct arguments *arguments, enum option_id id, int64_t *count, struct error *err)
{
    const char *text = arguments->option[id];
    char *end;
    return !text || ((*count = strtoll(text, &end, 10)) > 0 && !*end) ||
           error_set(err, ERROR_USAGE, "--%s: \"%s\" is not a whole number above 0", OPTIONS[id].name, text);
}

bool option_duration(const struct arguments *arguments, enum option_id id, int64_t *ms, struct error *err)
{
    const char *text = arguments->option[id];
    return !text || (units_parse_duration(text, ms) && *ms < INT64_MAX) ||
           error_set(err, ERROR_USAGE, "--%s: \"%s\" is not a duration such as 30s, 5m, 2h or 7d", OPTIONS[id].name,
                     text);
}
