#include "base/log.h"
#include "cli/command.h"
#include "daemon/daemon.h"
#include "daemon/preflight.h"

static bool run(struct invocation *call, struct error *err)
{
    if (!preflight_require_broker(call->settings, err))
        return false;
    if (daemon_run(call->arguments.option[OPTION_CONFIG], &call->settings, err))
        return true;
    log_error("cannot_run", LOG_STR("reason", err->message));
    call->error_is_logged = true;
    return false;
}

const struct command RUN = {
    .path = "run",
    .summary = "Publish events until stopped",
    .details = "One relay per database publishes, and any others stand by. SIGTERM settles what is in flight and\n"
               "exits within 10 s. SIGHUP reloads the settings, and keeps the old ones if the new ones are bad.",
    .examples = "outbox-relay run -c /etc/outbox-relay.conf\n"
                "OUTBOX_BROKER_URL=amqp://localhost OUTBOX_LOG_FORMAT=json PGDATABASE=shop outbox-relay run",
    .needs = NEEDS_SETTINGS,
    .run = run,
};
