#include "core/verdict.h"

#include <string.h>

#include "base/macros.h"

static const struct {
    const char *name;
    bool final;
} CAUSES[] = {
    [CAUSE_UNROUTABLE] = {"unroutable", false},   [CAUSE_NACKED] = {"nacked", false},
    [CAUSE_NO_EXCHANGE] = {"no_exchange", false}, [CAUSE_FORBIDDEN] = {"forbidden", false},
    [CAUSE_REFUSED] = {"refused", false},         [CAUSE_TOO_LARGE] = {"too_large", true},
    [CAUSE_INVALID] = {"invalid", true},          [CAUSE_DELAYED] = {"delayed", true},
};

/* The first row that matches wins. A reworded reply falls through to a row that charges one event alone. */
static const struct {
    int code;
    const char *start;
    struct verdict verdict;
} CLOSES[] = {
    {404, "", {CAUSE_NO_EXCHANGE, true}},
    {403, "ACCESS_REFUSED - access to exchange ", {CAUSE_FORBIDDEN, true}},
    {403, "ACCESS_REFUSED - write access to exchange ", {CAUSE_FORBIDDEN, true}},
    {403, "ACCESS_REFUSED - cannot publish to internal exchange ", {CAUSE_INVALID, true}},
    {403, "", {CAUSE_FORBIDDEN, false}},
    {406, "PRECONDITION_FAILED - message size ", {CAUSE_TOO_LARGE, false}},
    {406, "", {CAUSE_INVALID, false}},
};

struct verdict verdict_of_close(int reply_code, const char *reply_text)
{
    for (size_t i = 0; i < COUNT_OF(CLOSES); i++) {
        if (CLOSES[i].code == reply_code && strncmp(reply_text, CLOSES[i].start, strlen(CLOSES[i].start)) == 0)
            return CLOSES[i].verdict;
    }
    return (struct verdict){CAUSE_REFUSED, false};
}

const char *cause_name(enum cause cause)
{
    return CAUSES[cause].name;
}

bool cause_is_final(enum cause cause)
{
    return CAUSES[cause].final;
}
