#include "daemon/outage.h"

#include <string.h>
#include <sys/param.h>

#include "base/clock.h"
#include "base/log.h"

enum { FIRST_DELAY_MS = 50, LONGEST_DELAY_MS = 2000, OVER_AFTER_MS = 10000, REMIND_MS = 60000 };

int64_t outage_note(struct outage *outage, const char *event, const struct error *err)
{
    const int64_t now_ms = clock_now_ms();
    const bool is_new = outage->delay_ms == 0 || now_ms - outage->failed_at_ms > OVER_AFTER_MS;
    outage->delay_ms = is_new ? FIRST_DELAY_MS : MIN(2 * outage->delay_ms, LONGEST_DELAY_MS);
    outage->failed_at_ms = now_ms;

    if (is_new || now_ms - outage->logged_at_ms > REMIND_MS || strcmp(err->message, outage->logged.message) != 0) {
        log_warn(event, LOG_STR("reason", err->message));
        outage->logged = *err;
        outage->logged_at_ms = now_ms;
    }
    return now_ms + outage->delay_ms;
}
