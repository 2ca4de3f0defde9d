/* Any properties can be read, and judged as a dead letter, into text that PostgreSQL can store. */
#define FUZZ_TAKES_BYTES

#include "base/text.h"
#include "core/death.h"
#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const struct retry_rules RULES = {
        .fallback = {.max_attempts = 3, .initial_delay_ms = 1, .max_delay_ms = 9, .multiplier = 2}};
    const struct span bytes = {(const char *)data, size};
    struct message message = {.exchange = bytes, .routing_key = bytes, .properties = bytes};
    for (int ascii = 0; ascii <= 1; ascii++) {
        message_read(&message, ascii);
        for (int i = 0; i < MESSAGE_TEXT_COUNT; i++) {
            const char *text = message.reading.text[i];
            PROPERTY(!text || text_is_utf8(text, strlen(text)));
        }
        json_t *verdict = death_judge(&message.reading, (struct dead_letter_queue){"dead", NULL}, &RULES, 0);
        char *text = json_dumps(verdict, 0);
        PROPERTY(text != NULL);
        free(text);
        json_decref(verdict);
    }
    reading_clear(&message.reading);
    return 0;
}
