#include "db/url.h"

#include <libpq-fe.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "base/text.h"

/* What follows the user and password of a URL, if they are well written. It is empty for key=value pairs. */
static const char *after_credentials(const char *url)
{
    const char *scheme_end = strstr(url, "://");
    if (!scheme_end || strncmp(url, "postgres", 8) != 0)
        return "";
    const char *end = scheme_end + 3 + strcspn(scheme_end + 3, "@/");
    return *end ? end + 1 : end;
}

/* With a raw '@' or '/' in the password, libpq takes pieces of it for the host, and would print them. Only the
 * value of a query parameter can hold a later '@'. */
static bool has_broken_password(const char *url)
{
    const char *rest = after_credentials(url);
    const char *query = rest + strcspn(rest, "?");
    return memchr(rest, '@', (size_t)(query - rest) + strcspn(query, "=")) != NULL;
}

/* An unknown parameter is named unless it could be a piece of a password with a raw '?' or '&'. */
static void refuse(const char *url, char *complaint, struct error *err)
{
    const char *rest = after_credentials(url);
    if (complaint && strstr(complaint, "invalid URI query parameter") == complaint && !strchr(rest, '@') &&
        !strstr(url, "password="))
        error_set(err, ERROR_CONFIG, "%s; libpq does not know it, so remove it", text_trim(complaint));
    else
        error_set(err, ERROR_CONFIG,
                  "it is neither a postgresql:// URL nor key=value pairs that libpq knows; in a password, write @ as "
                  "%%40, / as %%2F, & as %%26, %% as %%25 and so on");
}

char *db_describe_url(const char *url, struct error *err)
{
    char *complaint = NULL;
    PQconninfoOption *options = has_broken_password(url) ? NULL : PQconninfoParse(url, &complaint);
    if (!options) {
        refuse(url, complaint, err);
        PQfreemem(complaint);
        return NULL;
    }

    char *text;
    size_t length;
    FILE *out = must(open_memstream(&text, &length));
    for (const PQconninfoOption *option = options; option->keyword; option++) {
        if (option->val)
            (void)fprintf(out, " %s=%s", option->keyword, *option->dispchar == '*' ? "***" : option->val);
    }
    (void)fclose(out);
    PQconninfoFree(options);
    text_mend_utf8(text);
    return text_trim(text);
}
