#include "base/log.h"
#include "cli/command.h"
#include "daemon/daemon.h"
#include "daemon/preflight.h"
#include "http/monitor.h"

static bool serve(struct invocation *call, struct relay *relay, struct error *err)
{
    const char *listen = call->settings->http_listen;
    const struct service monitor = monitor_service(relay);
    struct MHD_Daemon *server = NULL;
    struct address address;
    if (*listen && !(address_parse(listen, &address, err) && (server = server_open(&address, &monitor, err))))
        return error_wrap(err, "http.listen");
    if (server)
        log_info("serving_http", LOG_STR("host", address.host), LOG_STR("port", address.port));
    const bool ok = daemon_run(relay, call->arguments.option[OPTION_CONFIG], &call->settings, err);
    server_close(server);
    return ok;
}

static bool run(struct invocation *call, struct error *err)
{
    if (!preflight_require_broker(call->settings, err))
        return false;
    struct relay relay;
    relay_init(&relay);
    relay_use_settings(&relay, call->settings);
    const bool ok = serve(call, &relay, err);
    relay_destroy(&relay);
    if (!ok)
        log_error("cannot_run", LOG_STR("reason", err->message));
    call->error_is_logged = !ok;
    return ok;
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
