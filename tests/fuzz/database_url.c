/* Any text is described or refused, and no piece of a password in a URL is shown either way. */
#include "base/text.h"
#include "db/url.h"
#include "fuzz.h"

static void check_any(const char *text)
{
    struct error err;
    char *shown = db_describe_url(text, &err);
    PROPERTY(shown ? text_is_utf8(shown, strlen(shown)) : err.kind == ERROR_CONFIG);
    free(shown);
}

/* With a '?', what follows could be a query whose value has an '@', which is a valid URL of another meaning. */
static void check_raw_password(const char *middle)
{
    if (strchr(middle, '?'))
        return;
    char *text = xasprintf("postgresql://user:SECRET%sSECRET@host/name", middle);
    struct error err;
    char *shown = db_describe_url(text, &err);
    PROPERTY(!strstr(shown ? shown : err.message, "SECRET"));
    free(shown);
    free(text);
}

static void fuzz(const char *text, const char *other)
{
    check_any(text);
    check_raw_password(other);
}
