/* The hash map against a model: an array with a value for each of a fixed set of keys. */
#include "os/base/hash_map.h"
#include "support/check.h"
#include "support/counted_os.h"
#include "support/dice.h"

enum { MAX_KEYS = 600 };

typedef struct model {
    uint64_t keys[MAX_KEYS];
    uint64_t values[MAX_KEYS]; /* 0: the key is absent */
    size_t key_count;
    size_t count;
} model;

/* The keys are consecutive, spaced as entity ids are, or random. The low bits keep them distinct.
 */
static void choose_keys(model *expected, dice *random) {
    *expected =
        (model){.key_count = 1 + dice_below(random, dice_one_in(random, 2) ? 16 : MAX_KEYS)};
    const uint32_t kind = dice_below(random, 3);
    for (uint64_t i = 0; i < expected->key_count; i++) {
        const uint64_t kinds[] = {i + 1, (i + 1) << 12, dice_roll(random) << 10 | (i + 1)};
        expected->keys[i] = kinds[kind];
    }
}

static void assert_matches(const hash_map *map, const model *expected) {
    hash_map_check_invariants(map);
    assert_int_equal(map->count, expected->count);
    assert_int_equal(hash_map_get(map, 0), 0);
    for (size_t i = 0; i < expected->key_count; i++) {
        assert_int_equal(hash_map_get(map, expected->keys[i]), expected->values[i]);
    }
}

/* Makes one random change to both. Returns false if the map ran out of memory. */
static bool change(hash_map *map, const os_table *os, model *expected, dice *random) {
    const size_t i = dice_below(random, expected->key_count);
    const uint32_t choice = dice_below(random, 1000);
    if (choice < 600) {
        uint64_t *value = hash_map_put(map, os, expected->keys[i]);
        if (value == NULL) {
            return false;
        }
        assert_int_equal(*value, expected->values[i]);
        expected->count += *value == 0;
        *value = expected->values[i] = dice_roll(random) | 1;
    } else if (choice < 995 && expected->values[i] != 0) {
        hash_map_remove(map, expected->keys[i]);
        expected->values[i] = 0;
        expected->count--;
    } else if (choice >= 998) {
        hash_map_clear(map, os);
        memset(expected->values, 0, sizeof expected->values);
        expected->count = 0;
    } else if (choice >= 995) {
        return hash_map_reserve(map, os, i);
    }
    return true;
}

static void random_changes_match_the_model(void **state) {
    (void)state;
    dice random = {dice_seed()};
    counted_os counted;
    counted_os_init(&counted);
    for (int round = 0; round < 40; round++) {
        const os_table *os = round % 2 == 0 ? &counted.table : NULL;
        hash_map map = {0};
        model expected;
        choose_keys(&expected, &random);
        for (int step = 0; step < WORKLOAD(1500, 10); step++) {
            assert_true(change(&map, os, &expected, &random));
            assert_matches(&map, &expected);
        }
        hash_map_release(&map, os);
        assert_int_equal(counted.held, 0);
    }
}

static void a_failed_allocation_changes_nothing(void **state) {
    (void)state;
    dice random = {dice_seed()};
    counted_os os;
    counted_os_init(&os);
    size_t failures = 0;
    for (int round = 0; round < 40; round++) {
        hash_map map = {0};
        model expected;
        choose_keys(&expected, &random);
        for (int step = 0; step < WORKLOAD(500, 5); step++) {
            const bool refuses = !dice_one_in(&random, 4);
            os.allowed = refuses ? 0 : 1;
            if (!change(&map, &os.table, &expected, &random)) {
                assert_true(refuses);
                failures++;
            }
            assert_matches(&map, &expected);
        }
        hash_map_release(&map, &os.table);
        assert_int_equal(os.held, 0);
    }
    assert_true(failures > 0);
}

static void reserved_room_needs_no_more_memory(void **state) {
    (void)state;
    counted_os os;
    counted_os_init(&os);
    for (uint64_t count = 1; count <= 130; count++) {
        hash_map map = {0};
        os.allowed = 1;
        assert_true(hash_map_reserve(&map, &os.table, count));
        for (uint64_t key = 1; key <= count; key++) {
            assert_non_null(hash_map_put(&map, &os.table, key));
        }
        assert_int_equal(map.count, count);
        hash_map_release(&map, &os.table);
    }
}

static void clearing_keeps_only_memory_that_was_used(void **state) {
    (void)state;
    counted_os os;
    counted_os_init(&os);
    hash_map map = {0};
    assert_true(hash_map_reserve(&map, &os.table, 1000));
    for (uint64_t key = 1; key <= 1000; key++) {
        hash_map_claim(&map, key)->pointer = &os;
    }
    assert_ptr_equal(hash_map_get_pointer(&map, 1000), &os);
    hash_map_clear(&map, &os.table);
    assert_null(hash_map_get_pointer(&map, 1000));
    assert_int_equal(os.held, 1);
    hash_map_claim(&map, 1)->pointer = &os;
    hash_map_clear(&map, &os.table);
    assert_int_equal(os.held, 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(random_changes_match_the_model),
        cmocka_unit_test(a_failed_allocation_changes_nothing),
        cmocka_unit_test(reserved_room_needs_no_more_memory),
        cmocka_unit_test(clearing_keeps_only_memory_that_was_used),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
