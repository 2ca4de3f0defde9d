#include "daemon/sampler.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/json.h"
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
        json_t *sample = text ? json_from_database(text, &err) : NULL;
        const bool ok = sample != NULL;
        free(text);
        relay_set_sample(relay, sample);
        if (!ok) {
            db_close(db);
            db = NULL;
        }
        waker_sleep(&relay->sampler_waker,
                    ok ? clock_now_ms() + SAMPLE_MS : outage_note(&outage, "sampling_failed", &err));
    }
    db_close(db);
    return NULL;
}
