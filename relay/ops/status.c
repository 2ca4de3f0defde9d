#include "ops/status.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "base/json.h"

const char *const LEVEL_NAMES[] = {"ok", "notice", "warning", "critical"};

enum level level_of(const json_t *check)
{
    const char *name = json_string_value(json_object_get(check, "level"));
    enum level level = LEVEL_OK;
    while (level < LEVEL_CRITICAL && !(name && strcmp(name, LEVEL_NAMES[level]) == 0))
        level++;
    return level;
}

enum level worst_level(const json_t *checks)
{
    enum level worst = LEVEL_OK;
    for (size_t i = 0; i < json_array_size(checks); i++) {
        const enum level level = level_of(json_array_get(checks, i));
        worst = MAX(worst, level);
    }
    return worst;
}

json_t *status_read(struct db *db, struct error *err)
{
    char *text = db_call_json(db, "SELECT outbox.status()", NULL, err);
    if (!text)
        return NULL;
    json_t *status = json_from_database(text, err);
    free(text);
    if (!status)
        return NULL;
    json_object_set_new(status, "level", json_string(LEVEL_NAMES[worst_level(json_object_get(status, "health"))]));
    return status;
}
