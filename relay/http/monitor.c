#include "http/monitor.h"

#include <string.h>

#include "base/clock.h"
#include "http/metrics.h"

/* Well above the main loop's timeouts, so that an outage does not count. */
enum { HUNG_AFTER_MS = 120000 };

static struct response metrics(struct relay *relay)
{
    return (struct response){HTTP_OK, "text/plain; version=0.0.4; charset=utf-8", metrics_render(relay)};
}

static struct response liveness(struct relay *relay)
{
    return clock_now_ms() - relay->beat_at_ms < HUNG_AFTER_MS ? response_line(HTTP_OK, "ok")
                                                              : response_line(HTTP_UNAVAILABLE, "the relay hangs");
}

/* Anyone may ask, so the reasons name no host and quote no server. */
static struct response readiness(struct relay *relay)
{
    const enum broker_state broker = relay_broker_status(relay).state;
    if (!relay_reaches_database(relay))
        return response_line(HTTP_UNAVAILABLE, "PostgreSQL does not answer");
    if (broker != BROKER_CONNECTED)
        return response_line(HTTP_UNAVAILABLE,
                             broker == BROKER_BLOCKED ? "RabbitMQ is in alarm" : "RabbitMQ is not connected");
    return response_line(HTTP_OK, relay_is_leading(relay) ? "leading" : "standing by");
}

static struct response answer(void *relay, const struct request *request)
{
    static const struct {
        const char *path;
        struct response (*answer)(struct relay *relay);
    } ROUTES[] = {{"/metrics", metrics}, {"/healthz", liveness}, {"/readyz", readiness}};

    if (!request_only_reads(request))
        return response_line(HTTP_WRONG_METHOD, "use GET");
    for (size_t i = 0; i < COUNT_OF(ROUTES); i++) {
        if (strcmp(request->path, ROUTES[i].path) == 0)
            return ROUTES[i].answer(relay);
    }
    return response_line(HTTP_NOT_FOUND, "there are /metrics, /healthz and /readyz");
}

struct service monitor_service(struct relay *relay)
{
    return (struct service){.context = relay, .answer = answer};
}
