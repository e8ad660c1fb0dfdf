/* The slab pool against a model: a stack of items, each filled with a byte of its own. */
#include "os/base/slab.h"
#include "support/check.h"
#include "support/counted_os.h"
#include "support/dice.h"

enum { MAX_ITEMS = 600 };

static const size_t item_sizes[] = {1, 64, 100, 4096, 5000, 40000};

typedef struct stack {
    counted_os os;
    slab_pool pool;
    size_t item_bytes;
    uint8_t *items[MAX_ITEMS];
    size_t count;
} stack;

static uint8_t filler_of(size_t index) {
    return (uint8_t)(1 + index % 255);
}

static void assert_filled(const uint8_t *item, size_t size, uint8_t byte) {
    assert_int_equal(item[0], byte);
    assert_true(memcmp(item, item + 1, size - 1) == 0);
}

/* Returns false if the pool ran out of memory. */
static bool push(stack *taken, bool must_be_zeroed) {
    uint8_t *item = slab_take(&taken->pool, &taken->os.table, taken->item_bytes);
    slab_check_invariants(&taken->pool);
    if (item == NULL) {
        return false;
    }
    assert_int_equal((uintptr_t)item % CACHE_LINE_BYTES, 0);
    if (must_be_zeroed) {
        assert_filled(item, taken->item_bytes, 0);
    }
    memset(item, filler_of(taken->count), taken->item_bytes);
    taken->items[taken->count++] = item;
    assert_true(slab_used_bytes(&taken->pool) >= taken->count * taken->item_bytes);
    return true;
}

/* An item that overlapped another, or whose page was discarded too soon, has lost its filler. */
static void pop(stack *taken) {
    taken->count--;
    assert_filled(taken->items[taken->count], taken->item_bytes, filler_of(taken->count));
    slab_give_back(&taken->pool, &taken->os.table, taken->item_bytes);
}

static void assert_empty(const stack *taken) {
    assert_int_equal(slab_used_bytes(&taken->pool), 0);
    assert_int_equal(taken->os.held, 0);
    assert_int_equal(taken->os.mapped_bytes, 0);
}

static void items_keep_their_bytes_while_others_come_and_go(void **state) {
    (void)state;
    dice random = {dice_seed()};
    size_t failures = 0;
    for (size_t size = 0; size < PAWL_COUNT(item_sizes); size++) {
        stack taken = {.item_bytes = item_sizes[size]};
        counted_os_init(&taken.os);
        for (int round = 0; round < WORKLOAD(30, 5); round++) {
            const size_t goal = dice_below(&random, round % 2 == 0 ? MAX_ITEMS : 20);
            while (taken.count < goal) {
                /* A new slab takes two allocations, and either may fail. */
                const size_t allowed = dice_below(&random, 3);
                taken.os.allowed = allowed;
                if (!push(&taken, false)) {
                    assert_true(allowed < 2);
                    failures++;
                }
            }
            while (taken.count > goal) {
                pop(&taken);
            }
        }
        while (taken.count > 0) {
            pop(&taken);
        }
        assert_empty(&taken);
    }
    assert_true(failures > 0);
}

static void new_items_are_zeroed_and_can_be_released_at_once(void **state) {
    (void)state;
    for (size_t size = 0; size < PAWL_COUNT(item_sizes); size++) {
        stack taken = {.item_bytes = item_sizes[size]};
        counted_os_init(&taken.os);
        while (taken.count < MAX_ITEMS) {
            assert_true(push(&taken, true));
        }
        slab_release_all(&taken.pool, &taken.os.table);
        assert_empty(&taken);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(items_keep_their_bytes_while_others_come_and_go),
        cmocka_unit_test(new_items_are_zeroed_and_can_be_released_at_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
