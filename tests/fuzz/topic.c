/* topic_matches agrees with the definition of a topic pattern, written the slow and obvious way. */
#include "core/backoff.h"
#include "fuzz.h"

enum { MAX_LENGTH = 20 };

/* Ends `words` with NULL. The empty name has no words. */
static void split(char *name, const char **words)
{
    for (char *rest = *name ? name : NULL; (*words = strsep(&rest, "."));)
        words++;
}

static bool matches(const char **pattern, const char **key) // NOLINT(misc-no-recursion): MAX_LENGTH bounds it
{
    if (!*pattern)
        return !*key;
    if (strcmp(*pattern, "#") == 0)
        return matches(pattern + 1, key) || (*key && matches(pattern, key + 1));
    return *key && (strcmp(*pattern, "*") == 0 || strcmp(*pattern, *key) == 0) && matches(pattern + 1, key + 1);
}

/* A small alphabet makes matches and near misses common. */
static char *narrow(const char *text)
{
    char *name = must(strndup(text, MAX_LENGTH));
    for (char *c = name; *c; c++)
        *c = "...ab*##"[(unsigned char)*c % 8];
    return name;
}

static void fuzz(const char *text, const char *other)
{
    char *pattern = narrow(text);
    char *key = narrow(other);
    const bool found = topic_matches(pattern, key);

    const char *pattern_words[MAX_LENGTH + 2] = {0};
    const char *key_words[MAX_LENGTH + 2] = {0};
    split(pattern, pattern_words);
    split(key, key_words);
    PROPERTY(found == matches(pattern_words, key_words));
    free(pattern);
    free(key);
}
