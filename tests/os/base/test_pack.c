/* Packing, at every level of vector instructions that the processor has. */
#include "support/check.h"
#include "support/dice.h"

#include "os/base/bits.h"
#include "os/base/pack.h"
#include "os/base/vector.h"

#include <stdlib.h>
#include <string.h>

enum { WORDS = 3, ROWS = WORDS * 64, MAX_SIZE = 40 };

static uint8_t *random_bytes(dice *random, size_t count) {
    uint8_t *bytes = malloc(count + (count == 0));
    assert_non_null(bytes);
    for (size_t i = 0; i < count; i++) {
        bytes[i] = (uint8_t)dice_roll(random);
    }
    return bytes;
}

/* The arrays end with their last row, so a sanitizer sees any byte too many. */
static void pack_and_unpack(dice *random, size_t size) {
    uint64_t rows[WORDS] = {0};
    const uint32_t end = 1 + dice_below(random, ROWS);
    const uint32_t share = dice_below(random, 11);
    size_t count = 0;
    for (uint32_t row = 0; row < end; row++) {
        if (dice_below(random, 10) < share) {
            bits_add(rows, row);
            count++;
        }
    }
    uint8_t *array = random_bytes(random, end * size);
    uint8_t *dense = random_bytes(random, count * size);
    uint8_t *fresh = random_bytes(random, count * size);
    uint8_t expected[ROWS * MAX_SIZE];
    memcpy(expected, array, end * size);
    assert_ptr_equal(pack_rows(dense, array, size, rows, WORDS), dense + count * size);
    for (size_t row = 0, at = 0; row < end; row++) {
        if (bits_have(rows, (uint32_t)row)) {
            assert_memory_equal(dense + at, array + row * size, size);
            memcpy(expected + row * size, fresh + at, size);
            at += size;
        }
    }
    unpack_rows(array, fresh, size, rows, WORDS);
    assert_memory_equal(array, expected, end * size);
    free(array);
    free(dense);
    free(fresh);
}

static void every_level_moves_exactly_the_chosen_rows(void **state) {
    (void)state;
    dice random = {dice_seed()};
    for (vector_level level = VECTOR_PORTABLE; level <= VECTOR_AVX512; level++) {
        assert_in_range(vector_choose(level), VECTOR_PORTABLE, level);
        for (size_t round = 0; round < 2000; round++) {
            pack_and_unpack(&random, round % 2 == 0 ? 4 + 4 * dice_below(&random, 4)
                                                    : 1 + dice_below(&random, MAX_SIZE));
        }
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(every_level_moves_exactly_the_chosen_rows)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
