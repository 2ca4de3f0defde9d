#include "ops/doctor.h"

#include "cli/findings.h"
#include "cli/output.h"

static bool doctor(struct invocation *call, struct error *err)
{
    (void)err;
    json_t *checks = doctor_examine(call->settings);
    const enum level level = worst_level(checks);
    call->exit_code = exit_code_for(level);
    if (call->json) {
        output_json(json_pack("{ssso}", "level", LEVEL_NAMES[level], "checks", checks));
        return true;
    }

    print_findings(checks, true);
    output_styled(STYLE_GOOD, "%s", level < LEVEL_WARNING ? "Nothing is wrong. Passed:" : "Passed:");
    size_t passed = 0;
    for (size_t i = 0; i < json_array_size(checks); i++) {
        if (level_of(json_array_get(checks, i)) == LEVEL_OK)
            output_styled(STYLE_PLAIN, "%s %s", passed++ ? "," : "", text_of(json_array_get(checks, i), "check"));
    }
    output_line("%s.", passed ? "" : " none");
    json_decref(checks);
    return true;
}

const struct command DOCTOR = {
    .path = "doctor",
    .summary = "Find out why events are not moving, and what to do",
    .details = "With the relay's settings it also logs in to the broker and looks for the exchanges. It changes\n"
               "nothing. It exits with 0, with 1 for a warning, or with 2 for something critical.",
    .examples = "outbox-relay doctor -c /etc/outbox-relay.conf",
    .options = WITH(JSON),
    .needs = NEEDS_SETTINGS,
    .run = doctor,
};
