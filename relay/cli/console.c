#include "cli/command.h"

const struct command CONSOLE = {
    .path = "console",
    .summary = "Serve the review console to your browser",
    .examples = "outbox-relay console",
    .options = WITH(PORT),
    .needs = NEEDS_DATABASE,
};
