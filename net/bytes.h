/* What both libraries need to read and write messages. */
#ifndef PAWL_NET_BYTES_H
#define PAWL_NET_BYTES_H

#include <pawl/wire.h>

#include <string.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "structs travel as they lie in memory");

enum {
    HELLO_HEAD_BYTES = PAWL_MESSAGE_HEADER_BYTES + 8,
    REQUEST_HEAD_BYTES = PAWL_MESSAGE_HEADER_BYTES + 10,
    /* Every hello fits in this, and every request that has no contents. */
    SHORT_MESSAGE_BYTES = REQUEST_HEAD_BYTES + PAWL_MAX_REQUEST_BYTES
};

_Static_assert(HELLO_HEAD_BYTES + PAWL_MAX_CREDENTIAL_BYTES <= SHORT_MESSAGE_BYTES, "it fits");

/* Reads from a message. Reading past the end gives nulls and zeroes, and sets `ran_out`. */
typedef struct reader {
    const uint8_t *at;
    size_t left;
    bool ran_out;
} reader;

static inline const uint8_t *read_bytes(reader *from, size_t size) {
    if (size > from->left) {
        *from = (reader){from->at, 0, true};
        return NULL;
    }
    from->at += size;
    from->left -= size;
    return from->at - size;
}

static inline uint64_t read_number(reader *from, size_t size) {
    uint64_t number = 0;
    const uint8_t *bytes = read_bytes(from, size);
    if (bytes != NULL) {
        memcpy(&number, bytes, size);
    }
    return number;
}

/* These return the end of what they wrote. */
static inline uint8_t *put_number(uint8_t *at, uint64_t number, size_t size) {
    memcpy(at, &number, size);
    return at + size;
}

static inline uint8_t *put_header(uint8_t *at, size_t message_bytes, pawl_message_kind kind) {
    return put_number(put_number(at, message_bytes, 4), kind, 1);
}

/* A queue of bytes, which are added at the end and consumed from the start. */
typedef struct buffer {
    uint8_t *bytes;
    size_t start;
    size_t end;
    size_t capacity;
} buffer;

static inline size_t buffer_size(const buffer *held) {
    return held->end - held->start;
}

/* Returns room for `size` bytes at the end, or null without memory. The caller advances `end`. */
uint8_t *buffer_room(buffer *held, size_t size);
bool buffer_add(buffer *held, const void *bytes, size_t size);
void buffer_free(buffer *held);

/* Consumes the first message, which stays valid until the buffer is added to. PAWL_NOT_FOUND if it
 * has not all arrived. PAWL_CORRUPT as soon as its size is known to be impossible, or over
 * `limit`. */
pawl_status buffer_next_message(buffer *held, size_t limit, reader *message);

#define OR_DEFAULT(value, otherwise) ((value) != 0 ? (value) : (otherwise))

#endif
