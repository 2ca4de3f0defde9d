#include "db/url.h"

#include <libpq-fe.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "base/text.h"

static void refuse(char *complaint, struct error *err)
{
    if (complaint && strstr(complaint, "invalid URI query parameter") == complaint && !strchr(complaint, '@'))
        error_set(err, ERROR_CONFIG, "%s; libpq does not know it, so remove it", text_trim(complaint));
    else
        error_set(err, ERROR_CONFIG,
                  "it is neither a postgresql:// URL nor key=value pairs; in a password, write @ as %%40, / as %%2F, "
                  "%% as %%25 and so on");
}

/* With a raw '@' or '/' in the password, libpq takes pieces of it for the host, and would print them. */
static bool has_broken_password(const char *url)
{
    const char *scheme_end = strstr(url, "://");
    if (!scheme_end || strncmp(url, "postgres", 8) != 0)
        return false;
    const char *rest = scheme_end + 3 + strcspn(scheme_end + 3, "@/");
    /* Only the value of a query option may have another '@'. */
    const char *query = strchrnul(rest, '?');
    const char *first_value = strchrnul(query, '=');
    const char *at = *rest ? strchr(rest + 1, '@') : NULL;
    return at && at < first_value;
}

char *db_describe_url(const char *url, struct error *err)
{
    char *complaint = NULL;
    PQconninfoOption *options = has_broken_password(url) ? NULL : PQconninfoParse(url, &complaint);
    if (!options) {
        refuse(complaint, err);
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
