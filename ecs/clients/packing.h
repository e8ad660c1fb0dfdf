/* The packed structs of wire.h: checking and unpacking a request, and packing an answer. */
#ifndef PAWL_ECS_CLIENTS_PACKING_H
#define PAWL_ECS_CLIENTS_PACKING_H

#include "ecs/clients/encode.h"

/* Sorts the values of a request type's enums by number, which request_check relies on. */
void request_prepare(schema_component *layout);

/* Checks all that a client has sent as a packed struct. Every failure is PAWL_INVALID. */
pawl_status request_check(const schema_component *layout, size_t most_contents_bytes,
                          const uint8_t *packed, size_t size);

/* Appends the contents that follow a checked struct to `contents`, each clean, aligned and followed
 * by a zero. The handles in `value`, which is a copy of the struct, get those offsets as their
 * place. */
pawl_status request_unpack(const os_table *os, const schema_component *layout,
                           const uint8_t *packed, uint8_t *value, byte_buffer *contents);

/* Returns the unbounded field that "Struct.field" names, or null. */
const schema_field *find_unbounded(const schema_component *layout, const char *name);

/* An answer, as a game gives it. */
typedef struct given_answer {
    const schema_component *layout;
    const uint8_t *value;
    const pawl_contents *contents;
    size_t contents_count;
} given_answer;

/* Checks an answer, and gives its size when packed. */
pawl_status answer_check(const given_answer *answer, size_t *size);
void answer_pack(const given_answer *answer, uint8_t *packed);

#endif
