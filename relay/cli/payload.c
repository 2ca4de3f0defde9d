#include "cli/payload.h"

#include <openssl/evp.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "base/text.h"
#include "cli/output.h"

static bool is_plain_text(const char *bytes, size_t length)
{
    for (size_t i = 0; i < length; i++) {
        if ((unsigned char)bytes[i] < ' ' && bytes[i] != '\t' && bytes[i] != '\n' && bytes[i] != '\r')
            return false;
    }
    return text_is_utf8(bytes, length);
}

char *payload_bytes_as_text(const json_t *event)
{
    const char *base64 = text_of(event, "payload_base64");
    const size_t length = strlen(base64);
    char *bytes = xcalloc(length + 1, 1);
    /* It counts a zero byte for each "=". */
    const int padded = EVP_DecodeBlock((unsigned char *)bytes, (const unsigned char *)base64, (int)length);
    if (padded > 0 && is_plain_text(bytes, (size_t)padded - (length - strcspn(base64, "="))))
        return bytes;
    free(bytes);
    return NULL;
}
