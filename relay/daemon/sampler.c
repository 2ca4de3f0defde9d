#include "daemon/sampler.h"

#include <stdlib.h>

#include "base/clock.h"
#include "daemon/outage.h"
#include "daemon/relay.h"
#include "db/db.h"

enum { SAMPLE_MS = 5000, CALL_TIMEOUT_MS = 4000 };

void *sampler_run(void *relay_pointer)
{
    struct relay *relay = relay_pointer;
    struct db *db = NULL;
    struct outage outage = {0};
    while (*relay->settings->http_listen && !relay->stopping) {
        struct error err;
        db = db ? db : db_open(&relay->settings->database, "sampler", CALL_TIMEOUT_MS, &err);
        char *text = db ? db_call_json(db, "SELECT outbox.status()", NULL, &err) : NULL;
        relay_set_sample(relay, text ? json_loads(text, 0, NULL) : NULL);
        if (!text) {
            db_close(db);
            db = NULL;
        }
        waker_sleep(&relay->sampler_waker,
                    text ? clock_now_ms() + SAMPLE_MS : outage_note(&outage, "sampling_failed", &err));
        free(text);
    }
    db_close(db);
    return NULL;
}
