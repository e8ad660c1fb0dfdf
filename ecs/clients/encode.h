/* Writing the messages of wire.h. */
#ifndef PAWL_ECS_CLIENTS_ENCODE_H
#define PAWL_ECS_CLIENTS_ENCODE_H

#include "db/api/runtime.h"
#include "os/base/error.h"

#include <pawl/wire.h>

/* A message that is being written. After a failure it takes no more bytes, so one check at the
 * end is enough. */
typedef struct encoder {
    const os_table *os;
    byte_buffer bytes;
    pawl_status status;   /* PAWL_LIMIT past PAWL_MAX_MESSAGE_BYTES, or past `contents_room` */
    size_t contents_room; /* how many more bytes of contents a frame's changes may have */
} encoder;

/* The slow path of encoder_extend. */
uint8_t *encoder_grow(encoder *out, size_t size);

/* Appends `size` bytes for the caller to fill in, and returns them. Returns null
 * after a failure. */
static inline uint8_t *encoder_extend(encoder *out, size_t size) {
    if (UNLIKELY(out->bytes.size + size > min_u64(out->bytes.capacity, PAWL_MAX_MESSAGE_BYTES) ||
                 out->status != PAWL_OK)) {
        return encoder_grow(out, size);
    }
    out->bytes.size += size;
    return out->bytes.data + out->bytes.size - size;
}

/* Stores the low `size` bytes of a number, and returns the address after them. */
static inline uint8_t *put_number(uint8_t *at, uint64_t number, size_t size) {
    memcpy(at, &number, size);
    return at + size;
}

void encode_bytes(encoder *out, const void *bytes, size_t size);
void encode_number(encoder *out, uint64_t number, size_t size);

/* Appends a length byte and the text, which has at most 255 bytes. */
void encode_text(encoder *out, const char *text);

/* Appends the description of a component, or of a type of request or answer. */
void encode_struct(encoder *out, const schema_component *described);

/* Empties the encoder, and starts a message. */
void encode_begin(encoder *out, pawl_message_kind kind);

/* Fills in the message's size. Returns the failure of any call since encode_begin. */
pawl_status encode_end(encoder *out);

/* Whether the component has only numbers and no padding, so that value_clean would only copy it. */
bool value_is_always_clean(const schema_component *described);

/* Copies a value, with zeroes in its padding and after a text's end, and with each bool as 0 or 1.
 * Of a handle it copies only the count. */
void value_clean(const schema_component *described, const uint8_t *value, uint8_t *clean);

/* Whether elements_clean would only copy the contents of an unbounded field, once they are checked.
 */
bool elements_are_always_clean(const schema_field *field);

/* Copies `size` bytes of such contents, and cleans each struct among them. */
void elements_clean(const schema_field *field, const uint8_t *elements, size_t size,
                    uint8_t *clean);

#endif
