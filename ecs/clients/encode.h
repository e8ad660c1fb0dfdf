/* Writing the messages of wire.h. */
#ifndef PAWL_ECS_CLIENTS_ENCODE_H
#define PAWL_ECS_CLIENTS_ENCODE_H

#include "db/api/runtime.h"
#include "os/base/error.h"

#include <pawl/wire.h>

/* After a failure it takes nothing more, so one check at the end is enough. */
typedef struct encoder {
    const os_table *os;
    byte_buffer bytes;
    pawl_status status; /* PAWL_LIMIT past PAWL_MAX_MESSAGE_BYTES */
} encoder;

uint8_t *encoder_grow(encoder *out, size_t size);

/* Null after a failure. */
static inline uint8_t *encoder_extend(encoder *out, size_t size) {
    if (UNLIKELY(out->bytes.size + size > min_u64(out->bytes.capacity, PAWL_MAX_MESSAGE_BYTES) ||
                 out->status != PAWL_OK)) {
        return encoder_grow(out, size);
    }
    out->bytes.size += size;
    return out->bytes.data + out->bytes.size - size;
}

static inline uint8_t *put_number(uint8_t *at, uint64_t number, size_t size) {
    memcpy(at, &number, size);
    return at + size;
}

void encode_bytes(encoder *out, const void *bytes, size_t size);
void encode_number(encoder *out, uint64_t number, size_t size);
void encode_text(encoder *out, const char *text);
void encode_struct(encoder *out, const schema_component *described);

/* Empties the encoder and starts a message, which the second call completes. */
void encode_begin(encoder *out, pawl_message_kind kind);
pawl_status encode_end(encoder *out);

/* Whether all of its bytes are numbers, which value_clean would only copy. */
bool value_is_always_clean(const schema_component *described);
/* Copies a value without what lies in its padding or behind a terminator. */
void value_clean(const schema_component *described, const uint8_t *value, uint8_t *clean);

#endif
