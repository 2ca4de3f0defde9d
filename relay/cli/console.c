#include "http/console.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/memory.h"
#include "cli/output.h"
#include "cli/selector.h"

static void announce(const struct invocation *call, const struct address *address, const char *token)
{
    char *url = xasprintf("http://%s:%s/%s/", address->host, address->port, token);
    if (call->json)
        output_json(json_pack("{ss}", "url", url));
    else
        printf("The console is at\n\n  %s\n\nWhoever has this link acts with your database role. Ctrl-C ends it.\n",
               url);
    (void)fflush(stdout);
    free(url);
}

static bool serve(struct invocation *call, struct error *err)
{
    int64_t port = 0;
    if (!option_count(&call->arguments, OPTION_PORT, &port, err))
        return false;
    if (port > UINT16_MAX)
        return error_set(err, ERROR_USAGE, "--port: the highest is %d", UINT16_MAX);
    struct address address = {"127.0.0.1"};
    (void)snprintf(address.port, sizeof address.port, "%u", (uint16_t)port);

    sigset_t stop;
    sigemptyset(&stop);
    sigaddset(&stop, SIGINT);
    sigaddset(&stop, SIGTERM);
    sigprocmask(SIG_BLOCK, &stop, NULL);

    char *actor = xasprintf("%s (console)", selector_author(call).actor);
    struct console console = {&call->settings->database, call->db, actor};
    const struct service service = console_service(&console);
    struct MHD_Daemon *server = server_open(&address, &service, err);
    if (server) {
        announce(call, &address, console.token);
        sigwait(&stop, &(int){0});
    }
    const bool ok = server != NULL;
    server_close(server);
    call->db = console.db;
    free(actor);
    return ok;
}

const struct command CONSOLE = {
    .path = "console",
    .summary = "Serve the review console to your browser",
    .details =
        "It listens on 127.0.0.1 only, and prints a link with a token that is new each time. It works with your\n"
        "database role, and its actions go into the same log as those of 'review'.",
    .examples = "outbox-relay console\n"
                "ssh -tL 8080:127.0.0.1:8080 db1 outbox-relay console --port 8080",
    .options = WITH(PORT) | WITH(JSON),
    .needs = NEEDS_DATABASE,
    .run = serve,
};
