/* The console's page, built into the program from relay/http/page. */
#pragma once

struct asset {
    const char *path;
    const char *type;
    const char *text;
};

/* NULL if there is none. The page itself has the empty path. */
const struct asset *asset_at(const char *path);
