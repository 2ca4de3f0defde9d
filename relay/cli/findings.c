#include "cli/findings.h"

#include "cli/output.h"

void print_level(enum level level)
{
    static const enum style STYLES[] = {STYLE_GOOD, STYLE_PLAIN, STYLE_WARNING, STYLE_BAD};
    output_styled(STYLES[level], "%-8s", LEVEL_NAMES[level]);
}

static void print_finding(const json_t *check, bool with_advice)
{
    print_level(level_of(check));
    output_line("  %s: %s", text_of(check, "check"), text_of(check, "detail"));
    if (!with_advice)
        return;
    output_line("%10s%s", "", text_of(check, "advice"));
    if (*text_of(check, "command")) {
        output_styled(STYLE_BOLD, "%10s$ %s", "", text_of(check, "command"));
        output_newline();
    }
    output_newline();
}

void print_findings(const json_t *checks, bool with_advice)
{
    for (enum level level = LEVEL_CRITICAL; level > LEVEL_OK; level--) {
        for (size_t i = 0; i < json_array_size(checks); i++) {
            if (level_of(json_array_get(checks, i)) == level)
                print_finding(json_array_get(checks, i), with_advice);
        }
    }
}

enum exit_code exit_code_for(enum level level)
{
    return level == LEVEL_CRITICAL ? EXIT_CRITICAL : level == LEVEL_WARNING ? EXIT_WARNING : EXIT_OK;
}
