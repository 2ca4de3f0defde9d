#include "http/assets.h"

#include <string.h>

#include "base/macros.h"

EMBED(PAGE_HTML, "relay/http/page/index.html");
EMBED(PAGE_STYLE, "relay/http/page/style.css");
EMBED(PAGE_MAIN, "relay/http/page/main.js");
EMBED(PAGE_ACTIONS, "relay/http/page/actions.js");
EMBED(PAGE_API, "relay/http/page/api.js");
EMBED(PAGE_DOM, "relay/http/page/dom.js");
EMBED(PAGE_EVENT, "relay/http/page/event.js");
EMBED(PAGE_OVERVIEW, "relay/http/page/overview.js");

static const char SCRIPT[] = "text/javascript; charset=utf-8";

static const struct asset ASSETS[] = {
    {"", "text/html; charset=utf-8", PAGE_HTML},
    {"style.css", "text/css; charset=utf-8", PAGE_STYLE},
    {"main.js", SCRIPT, PAGE_MAIN},
    {"actions.js", SCRIPT, PAGE_ACTIONS},
    {"api.js", SCRIPT, PAGE_API},
    {"dom.js", SCRIPT, PAGE_DOM},
    {"event.js", SCRIPT, PAGE_EVENT},
    {"overview.js", SCRIPT, PAGE_OVERVIEW},
};

const struct asset *asset_at(const char *path)
{
    for (size_t i = 0; i < COUNT_OF(ASSETS); i++) {
        if (strcmp(path, ASSETS[i].path) == 0)
            return &ASSETS[i];
    }
    return NULL;
}
