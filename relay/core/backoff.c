#include "core/backoff.h"

#include <math.h>
#include <string.h>
#include <sys/param.h>

const struct backoff *backoff_for(const struct retry_rules *rules, const char *exchange, const char *routing_key)
{
    for (size_t i = 0; i < rules->override_count; i++) {
        const struct backoff_rule *rule = &rules->overrides[i];
        if ((!rule->exchange || strcmp(rule->exchange, exchange) == 0) &&
            (!rule->routing_key || topic_matches(rule->routing_key, routing_key)))
            return &rule->policy;
    }
    return &rules->fallback;
}

int64_t backoff_delay_ms(const struct backoff *policy, int attempt, uint32_t random)
{
    if (attempt >= policy->max_attempts)
        return BACKOFF_GIVE_UP;
    attempt = MAX(attempt, 1);
    if (policy->delays.count > 0)
        return policy->delays.ms[MIN((size_t)attempt, policy->delays.count) - 1];

    const double grown_ms = (double)policy->initial_delay_ms * pow(policy->multiplier, attempt - 1);
    /* Jitter only shortens, so the cap holds and delays at the cap still spread out. */
    return llround(fmin(grown_ms, (double)policy->max_delay_ms) * (1 - policy->jitter * random / UINT32_MAX));
}

int64_t backoff_horizon_ms(const struct retry_rules *rules)
{
    int64_t longest_ms = 0;
    for (size_t i = 0; i <= rules->override_count; i++) {
        const struct backoff *policy = i < rules->override_count ? &rules->overrides[i].policy : &rules->fallback;
        int64_t total_ms = 0;
        for (int attempt = 1; attempt < policy->max_attempts; attempt++)
            total_ms += backoff_delay_ms(policy, attempt, 0);
        longest_ms = MAX(longest_ms, total_ms);
    }
    return longest_ms;
}

/* A position in a dotted name is the start of a word, or NULL past the last. */
static const char *next_word(const char *word)
{
    const char *dot = strchr(word, '.');
    return dot ? dot + 1 : NULL;
}

static bool same_word(const char *a, const char *b)
{
    const size_t length = strcspn(a, ".");
    return length == strcspn(b, ".") && strncmp(a, b, length) == 0;
}

bool topic_matches(const char *pattern, const char *routing_key)
{
    const char *wanted = *pattern ? pattern : NULL;
    const char *word = *routing_key ? routing_key : NULL;
    /* On a mismatch, the latest '#' takes one more word. Earlier ones never need to. */
    const char *after_hash = NULL;
    const char *hash_reach = NULL;

    while (word) {
        if (wanted && same_word(wanted, "#")) {
            wanted = after_hash = next_word(wanted);
            hash_reach = word;
        } else if (wanted && (same_word(wanted, "*") || same_word(wanted, word))) {
            wanted = next_word(wanted);
            word = next_word(word);
        } else if (hash_reach) {
            wanted = after_hash;
            word = hash_reach = next_word(hash_reach);
        } else {
            return false;
        }
    }
    while (wanted && same_word(wanted, "#"))
        wanted = next_word(wanted);
    return !wanted;
}
