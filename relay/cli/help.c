#include <stdio.h>
#include <string.h>

#include "cli/command.h"

static void print_subcommands(const struct command *group)
{
    const size_t length = strlen(group->path);
    printf("\nCommands:\n");
    for (const struct command *const *each = COMMANDS + 1; *each; each++) {
        const char *path = (*each)->path;
        if ((*each)->run && strncmp(path, group->path, length) == 0 && (length == 0 || path[length] == ' '))
            printf("  %-16s %s\n", path, (*each)->summary);
    }
}

static void print_options(uint64_t options)
{
    printf("\nOptions:\n");
    for (int id = 0; id < OPTION_COUNT; id++) {
        const struct option_row *row = &OPTIONS[id];
        char usage[64];
        (void)snprintf(usage, sizeof usage, "%s %s", row->name, row->value ? row->value : "");
        if (options >> id & 1)
            printf("  %s --%-24s %s\n", row->letter ? (char[]){'-', row->letter, ',', '\0'} : "   ", usage, row->help);
    }
}

void help_print(const struct command *command)
{
    const char *args = command->run ? command->args : "COMMAND";
    printf("%s.\n\nUsage: outbox-relay %s%s%s%s[OPTIONS]\n", command->summary, command->path, *command->path ? " " : "",
           args ? args : "", args ? " " : "");
    if (!command->run)
        print_subcommands(command);
    print_options(command->options | WITH(CONFIG) | WITH(HELP));
    if (command->details)
        printf("\n%s\n", command->details);

    printf("\nExamples:\n");
    for (const char *line = command->examples; *line; line += *line == '\n') {
        const size_t length = strcspn(line, "\n");
        printf("  %.*s\n", (int)length, line);
        line += length;
    }
}
