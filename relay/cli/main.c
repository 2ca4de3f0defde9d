#include <locale.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "base/text.h"
#include "base/version.h"
#include "cli/command.h"
#include "daemon/preflight.h"
#include "db/schema.h"

static const struct command ROOT = {
    .path = "",
    .summary = "Publish events from a PostgreSQL outbox to RabbitMQ",
    .details = "Exit codes: 0 ok, 1 warning and 2 critical (status and doctor), 64 usage, 65 bad input,\n"
               "69 server unavailable, 70 other failure, 75 busy, 76 schema, 77 permission, 78 settings,\n"
               "130 interrupted.",
    .examples = "export OUTBOX_DATABASE_URL=postgresql://localhost/shop OUTBOX_BROKER_URL=amqp://localhost\n"
                "outbox-relay migrate\n"
                "outbox-relay run\n"
                "outbox-relay status",
    .options = WITH(VERSION),
};

const struct command *const COMMANDS[] = {&ROOT,
                                          &MIGRATE,
                                          &RUN,
                                          &STATUS,
                                          &DOCTOR,
                                          &REVIEW,
                                          &REVIEW_LIST,
                                          &REVIEW_GROUPS,
                                          &REVIEW_SHOW,
                                          &REVIEW_RETRY_COMMAND,
                                          &REVIEW_DISCARD_COMMAND,
                                          &REVIEW_RESTORE_COMMAND,
                                          &REVIEW_EDIT_COMMAND,
                                          &REVIEW_EXPORT,
                                          &REVIEW_LOG,
                                          &REPLAY,
                                          &PAUSE,
                                          &RESUME,
                                          &TOPOLOGY,
                                          &TOPOLOGY_PLAN,
                                          &TOPOLOGY_APPLY,
                                          &ADOPT,
                                          &CONFIG,
                                          &CONFIG_CHECK,
                                          &CONFIG_SHOW,
                                          &CONSOLE,
                                          NULL};

static const enum exit_code EXIT_CODES[] = {
    [ERROR_USAGE] = EXIT_USAGE,
    [ERROR_CONFIG] = EXIT_CONFIG,
    [ERROR_INPUT] = EXIT_BAD_INPUT,
    [ERROR_UNAVAILABLE] = EXIT_UNAVAILABLE,
    [ERROR_SCHEMA] = EXIT_SCHEMA,
    [ERROR_DENIED] = EXIT_DENIED,
    [ERROR_BUSY] = EXIT_BUSY,
    [ERROR_DEPOSED] = EXIT_FAILED,
    [ERROR_INTERRUPTED] = EXIT_INTERRUPTED,
    [ERROR_OTHER] = EXIT_FAILED,
};

/* Follows the leading words down the groups, and takes them off the arguments. */
static bool find_command(struct arguments *arguments, const struct command **command, struct error *err)
{
    for (; !(*command)->run && arguments->word_count > 0; arguments->words++, arguments->word_count--) {
        char *path = xasprintf("%s%s%s", (*command)->path, *(*command)->path ? " " : "", arguments->words[0]);
        const struct command *nearest = &MIGRATE;
        for (const struct command *const *each = COMMANDS + 1; *each; each++) {
            if (text_distance(path, (*each)->path) < text_distance(path, nearest->path))
                nearest = *each;
        }
        const bool found =
            strcmp(path, nearest->path) == 0 ||
            error_set(err, ERROR_USAGE, "there is no command '%s'; did you mean '%s'?", path, nearest->path);
        free(path);
        if (!found)
            return false;
        *command = nearest;
    }
    return true;
}

static bool check_usage(const struct command *command, const struct arguments *arguments, struct error *err)
{
    for (int id = 0; id < OPTION_COUNT; id++) {
        if (arguments->option[id] && !((command->options | WITH(CONFIG)) >> id & 1))
            return error_set(err, ERROR_USAGE, "'%s' has no option --%s", command->path, OPTIONS[id].name);
    }
    if (arguments->word_count > command->max_words)
        return error_set(err, ERROR_USAGE, "'%s' does not expect '%s'", command->path,
                         arguments->words[command->max_words]);
    return true;
}

bool invocation_load_settings(struct invocation *call, struct error *err)
{
    return (call->settings = preflight_load(call->arguments.option[OPTION_CONFIG], err)) != NULL;
}

bool invocation_open_database(struct invocation *call, const char *purpose, struct error *err)
{
    const struct database_settings *database = &call->settings->database;
    return (call->db = db_open(database, purpose, database->timeout_ms, err)) && schema_check(call->db, err);
}

static bool run(const struct command *command, struct invocation *call, struct error *err)
{
    if (call->arguments.option[OPTION_HELP]) {
        help_print(command);
        return true;
    }
    if (call->arguments.option[OPTION_VERSION]) {
        puts("outbox-relay " RELAY_VERSION);
        return true;
    }
    if (!command->run)
        return error_set(err, ERROR_USAGE, "a command is missing");
    const char *usual_config = getenv("OUTBOX_CONFIG");
    if (!call->arguments.option[OPTION_CONFIG] && usual_config && *usual_config)
        call->arguments.option[OPTION_CONFIG] = usual_config;
    call->json = call->arguments.option[OPTION_JSON] != NULL;
    if (!check_usage(command, &call->arguments, err) ||
        (command->needs >= NEEDS_SETTINGS && !invocation_load_settings(call, err)))
        return false;
    return (command->needs != NEEDS_DATABASE || invocation_open_database(call, command->path, err)) &&
           command->run(call, err);
}

static void complain(const struct command *command, const struct error *err)
{
    (void)fputs("outbox-relay: ", stderr);
    text_print_safely(stderr, err->message);
    (void)fputc('\n', stderr);
    if (err->kind == ERROR_DENIED)
        (void)fputs(command == &MIGRATE
                        ? "Run it as the owner of the database, or of the schema outbox.\n"
                        : "The schema's owner can equip a role with SELECT outbox.grant(ROLE, PROFILE).\n",
                    stderr);
    if (err->kind == ERROR_USAGE)
        (void)fprintf(stderr, "Try 'outbox-relay %s%s--help'.\n", command->path, *command->path ? " " : "");
}

int main(int argc, char **argv)
{
    /* Only for the widths of characters in tables. Numbers and messages stay the same everywhere. */
    (void)setlocale(LC_CTYPE, "");

    struct invocation call = {0};
    const struct command *command = &ROOT;
    struct error err;
    bool ok = arguments_parse(argc, argv, &call.arguments, &err) && find_command(&call.arguments, &command, &err) &&
              run(command, &call, &err);
    if ((fflush(stdout) != 0 || ferror(stdout)) && ok)
        ok = error_set(&err, ERROR_OTHER, "cannot write the output: %m");
    if (!ok && !call.error_is_logged)
        complain(command, &err);
    filter_clear(&call.filter);
    db_close(call.db);
    settings_free(call.settings);
    return (int)(ok ? call.exit_code : EXIT_CODES[err.kind]);
}
