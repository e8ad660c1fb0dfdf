/* The radix sort against qsort, and the binary search against a linear one. */
#include "os/base/sort.h"
#include "support/check.h"
#include "support/counted_os.h"
#include "support/dice.h"

#include <stdlib.h>

enum { MAX_ENTRIES = 4000 };

static uint64_t entries[MAX_ENTRIES * MAX_ENTRY_WORDS];
static uint64_t expected[MAX_ENTRIES * MAX_ENTRY_WORDS];

static int compare_entries(const void *left, const void *right, void *words) {
    const uint64_t *a = left;
    const uint64_t *b = right;
    for (size_t i = 0; i < *(size_t *)words; i++) {
        if (a[i] != b[i]) {
            return a[i] < b[i] ? -1 : 1;
        }
    }
    return 0;
}

/* Each word varies in bits of its own, so that there are ties, shared prefixes and large buckets.
 */
static void fill(dice *random, size_t count, size_t words) {
    static const uint64_t masks[] = {
        0, 1, 0xff, UINT64_C(1) << 63, UINT64_C(0x80000000000fff00), UINT64_MAX};
    for (size_t word = 0; word < words; word++) {
        const uint64_t mask = DICE_PICK(random, masks);
        const uint64_t shared = dice_roll(random);
        for (size_t i = 0; i < count; i++) {
            entries[i * words + word] = shared ^ (dice_roll(random) & mask);
        }
    }
}

static void sorting_matches_qsort(void **state) {
    (void)state;
    static const size_t widths[] = {1, 2, 2, 2, 3, 5, MAX_ENTRY_WORDS};
    dice random = {dice_seed()};
    counted_os os;
    counted_os_init(&os);
    for (int round = 0; round < WORKLOAD(600, 10); round++) {
        size_t words = DICE_PICK(&random, widths);
        const size_t count = dice_below(&random, round % 2 == 0 ? 60 : MAX_ENTRIES);
        const size_t entry_bytes = words * sizeof(uint64_t);
        fill(&random, count, words);
        if (dice_one_in(&random, 4)) { /* in order, or so but for the last entry */
            qsort_r(entries, count - (count > 0 && dice_one_in(&random, 2)), entry_bytes,
                    compare_entries, &words);
        }
        memcpy(expected, entries, count * entry_bytes);
        qsort_r(expected, count, entry_bytes, compare_entries, &words);
        assert_ok(sort_entries(&os.table, entries, count, (uint32_t)words - 1));
        assert_memory_equal(entries, expected, count * entry_bytes);
        assert_int_equal(os.held, 0);
        assert_int_equal(os.mapped_bytes, 0);
    }
}

static void a_sort_without_memory_leaves_the_entries(void **state) {
    (void)state;
    counted_os os;
    counted_os_init(&os);
    os.allowed = 0;
    for (size_t i = 0; i < MAX_ENTRIES; i++) {
        entries[i] = expected[i] = MAX_ENTRIES - i;
    }
    assert_status(PAWL_NO_MEMORY, sort_entries(&os.table, entries, MAX_ENTRIES / 2, 1));
    assert_memory_equal(entries, expected, MAX_ENTRIES * sizeof(uint64_t));
}

static void searching_matches_a_linear_search(void **state) {
    (void)state;
    dice random = {dice_seed()};
    for (size_t count = 0; count < 70; count++) {
        uint64_t last = 0;
        for (size_t i = 0; i < count; i++) {
            last += dice_below(&random, 3);
            entries[2 * i] = last;
            entries[2 * i + 1] = dice_roll(&random);
        }
        size_t first = 0;
        for (uint64_t word = 0; word <= last + 1; word++) {
            while (first < count && entries[2 * first] < word) {
                first++;
            }
            assert_int_equal(word_search(entries, count, 2 * sizeof(uint64_t), word), first);
        }
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(sorting_matches_qsort),
        cmocka_unit_test(a_sort_without_memory_leaves_the_entries),
        cmocka_unit_test(searching_matches_a_linear_search),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
