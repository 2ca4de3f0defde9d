#include "cli/patience.h"

#include <stdio.h>

#include "base/clock.h"
#include "base/units.h"

/* The pause lets the application have its tables most of the time. */
enum { PAUSE_MS = 500, DEFAULT_WAIT_MS = 300000 };

bool patience_begin(struct patience *patience, const struct invocation *call, struct error *err)
{
    *patience = (struct patience){.wait_ms = DEFAULT_WAIT_MS, .started_ms = clock_now_ms()};
    return option_duration(&call->arguments, OPTION_WAIT, &patience->wait_ms, err);
}

bool patience_holds(struct patience *patience, const char *tables, struct error *err)
{
    if (err->kind != ERROR_BUSY)
        return false;
    if (clock_now_ms() - patience->started_ms >= patience->wait_ms)
        return error_set(err, ERROR_BUSY,
                         "open transactions or a vacuum kept %s locked for %s, and nothing was changed; "
                         "look for them in pg_stat_activity, and try again",
                         tables, units_duration(patience->wait_ms).text);
    if (!patience->announced)
        (void)fprintf(stderr, "Waiting for transactions that use %s.\n", tables);
    patience->announced = true;
    clock_sleep_ms(PAUSE_MS);
    return true;
}
