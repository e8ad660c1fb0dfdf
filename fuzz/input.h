/* A fuzzer's bytes, read as a row of choices. Past their end every choice is zero. */
#ifndef PAWL_FUZZ_INPUT_H
#define PAWL_FUZZ_INPUT_H

#include <pawl/base.h>

typedef struct input {
    const uint8_t *at;
    size_t left;
} input;

void take_bytes(input *from, void *bytes, size_t size);
/* For a `bound` up to 65,536. */
uint32_t take_below(input *from, size_t bound);
/* True for one value of a byte in `odds`, and never for zero. */
bool take_rarely(input *from, uint32_t odds);
/* Mostly small or beside a power of two, and otherwise any. */
uint64_t take_number(input *from);

#define TAKE_FROM(from, array) ((array)[take_below(from, PAWL_COUNT(array))])

/* Sets, adds to or flips 1, 2, 4 or 8 aligned bytes among the `size` bytes, which are 8 or more. */
void take_damage(input *from, void *bytes, size_t size);

#endif
