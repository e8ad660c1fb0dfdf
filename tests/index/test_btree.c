/* The B+tree against a sorted array, under failing allocations, and with readers beside a writer.
 */
#include "index/btree.h"
#include "index/btree_node.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

static const uint32_t key_widths[] = {1, 2, 5, BTREE_MAX_KEY_WORDS};

typedef struct entry {
    uint64_t words[BTREE_MAX_ENTRY_WORDS];
} entry;

static entry filled(uint64_t word) {
    entry result;
    for (size_t i = 0; i < BTREE_MAX_ENTRY_WORDS; i++) {
        result.words[i] = word;
    }
    return result;
}

static uint64_t random_word(uint64_t *seed) {
    *seed = *seed * UINT64_C(6364136223846793005) + 1;
    const uint64_t mixed = (*seed ^ *seed >> 32) * UINT64_C(0x9e3779b97f4a7c15);
    return mixed ^ mixed >> 29;
}

/* Many shared prefixes, and the extremes at which borrows and signed comparisons go wrong. */
static entry random_entry(uint64_t *seed, size_t words) {
    static const uint64_t common[] = {0, 1, INT64_MAX, UINT64_C(1) << 63, UINT64_MAX};
    entry result = {{0}};
    for (size_t i = 0; i < words; i++) {
        const uint64_t choice = random_word(seed) % 8;
        if (i == 0 || i + 2 >= words) {
            const uint64_t word = random_word(seed);
            result.words[i] = choice < PAWL_COUNT(common) ? common[choice] : word >> word % 64;
        }
    }
    return result;
}

static int compare(const void *a, const void *b, void *words) {
    const uint64_t *left = a;
    const uint64_t *right = b;
    for (size_t i = 0; i < *(const size_t *)words; i++) {
        if (left[i] != right[i]) {
            return left[i] < right[i] ? -1 : 1;
        }
    }
    return 0;
}

static void *allocate(size_t count, size_t size) {
    void *memory = calloc(count + 1, size);
    if (memory == NULL) {
        abort();
    }
    return memory;
}

static btree *create(const os_table *os, uint32_t key_words) {
    btree *tree = btree_create(os, key_words);
    if (tree == NULL) {
        abort();
    }
    return tree;
}

static void assert_sound(const btree *tree) {
    const char *fault = btree_check(tree);
    if (fault != NULL) {
        fail_msg("invariant %s", fault);
    }
}

static void add_pair(btree *tree, uint64_t key, uint64_t id) {
    assert_int_equal(btree_add(tree, (const uint64_t[]){key, id}, 1), PAWL_OK);
}

static void drop_pair(btree *tree, uint64_t key, uint64_t id) {
    btree_drop(tree, (const uint64_t[]){key, id}, 1);
}

/* ---- The model: a sorted array of rows, each an entry followed by its references ---- */

enum { MODEL_ROWS = 6000 };

typedef struct model {
    size_t words;
    size_t count;
    uint64_t *rows;
    uint64_t *found; /* room for scans of the tree */
} model;

static model model_create(uint32_t key_words) {
    const size_t row_bytes = (key_words + 2) * sizeof(uint64_t);
    return (model){key_words + 1, 0, allocate(MODEL_ROWS, row_bytes),
                   allocate(MODEL_ROWS, row_bytes)};
}

static void model_destroy(model *model) {
    free(model->rows);
    free(model->found);
}

static uint64_t *model_row(const model *model, size_t index) {
    return model->rows + index * (model->words + 1);
}

static size_t model_rank(model *model, const uint64_t *target, bool or_equal) {
    size_t low = 0;
    for (size_t high = model->count; low < high;) {
        const size_t middle = (low + high) / 2;
        if (compare(model_row(model, middle), target, &model->words) < (int)or_equal) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low;
}

/* Returns the references that the entry then has. */
static uint64_t model_change(model *model, const uint64_t *target, int64_t change) {
    const size_t index = model_rank(model, target, false);
    const size_t row_bytes = (model->words + 1) * sizeof(uint64_t);
    uint64_t *row = model_row(model, index);
    const bool present = model_rank(model, target, true) > index;
    const int64_t references = (present ? (int64_t)row[model->words] : 0) + change;
    if (references <= 0) {
        if (present) {
            memmove(row, model_row(model, index + 1), (--model->count - index) * row_bytes);
        }
        return 0;
    }
    if (!present) {
        assert_true(model->count < MODEL_ROWS);
        memmove(model_row(model, index + 1), row, (model->count++ - index) * row_bytes);
        memcpy(row, target, model->words * sizeof(uint64_t));
    }
    row[model->words] = (uint64_t)references;
    return (uint64_t)references;
}

/* Half of the time, an entry that the model holds. */
static entry pick_entry(const model *model, uint64_t *seed) {
    entry result = random_entry(seed, model->words);
    if (model->count > 0 && random_word(seed) % 2 == 0) {
        memcpy(result.words, model_row(model, random_word(seed) % model->count),
               model->words * sizeof(uint64_t));
    }
    return result;
}

static void assert_scan(const btree *tree, model *model, entry low, entry high, bool descending,
                        size_t capacity) {
    const size_t first = model_rank(model, low.words, false);
    const size_t end = max_u64(first, model_rank(model, high.words, true));
    uint64_t *guard = &model->found[capacity * model->words];
    *guard = 0x600d;
    const size_t count =
        btree_scan(tree, low.words, high.words, descending, model->found, capacity);
    assert_int_equal(count, min_u64(end - first, capacity));
    assert_int_equal(*guard, 0x600d);
    for (size_t i = 0; i < count; i++) {
        const uint64_t *expected = model_row(model, descending ? end - 1 - i : first + i);
        assert_int_equal(compare(model->found + i * model->words, expected, &model->words), 0);
    }
}

static void assert_matches(const btree *tree, model *model) {
    assert_sound(tree);
    assert_int_equal(btree_count(tree), model->count);
    assert_scan(tree, model, filled(0), filled(UINT64_MAX), false, MODEL_ROWS);
    assert_scan(tree, model, filled(0), filled(UINT64_MAX), true, MODEL_ROWS);
    for (size_t i = 0; i < model->count; i++) {
        const uint64_t *row = model_row(model, i);
        assert_int_equal(btree_references(tree, row), row[model->words]);
    }
}

/* The model's entries in a shuffled array, each now with one reference. */
static uint64_t *model_shuffled(model *model, uint64_t *seed) {
    const size_t words = model->words;
    uint64_t *entries = allocate(model->count, words * sizeof(uint64_t));
    for (size_t i = 0; i < model->count; i++) {
        uint64_t *place = entries + random_word(seed) % (i + 1) * words;
        memmove(entries + i * words, place, words * sizeof(uint64_t));
        memcpy(place, model_row(model, i), words * sizeof(uint64_t));
        model_row(model, i)[words] = 1;
    }
    return entries;
}

static void model_grow(model *model, uint64_t *seed, size_t count) {
    while (model->count < count) {
        model_change(model, random_entry(seed, model->words).words, 1);
    }
}

/* Random additions, drops and scans, biased so that the tree comes to hold `goal` entries. */
static void wander(btree *tree, model *model, uint64_t *seed, size_t goal) {
    for (size_t step = 1; model->count != goal; step++) {
        const entry target = pick_entry(model, seed);
        const uint32_t references = (uint32_t)(random_word(seed) % 4);
        int64_t change = references;
        if (random_word(seed) % 16 < (model->count < goal ? 14U : 1U)) {
            assert_int_equal(btree_add(tree, target.words, references), PAWL_OK);
        } else {
            btree_drop(tree, target.words, references);
            change = -change;
        }
        assert_int_equal(btree_references(tree, target.words),
                         model_change(model, target.words, change));
        if (step % 8 == 0) {
            const entry low = pick_entry(model, seed);
            const entry high = step % 24 == 0 ? low : pick_entry(model, seed);
            assert_scan(tree, model, low, high, step % 16 == 0, random_word(seed) % 120);
        }
        if (step % 2048 == 0) {
            assert_matches(tree, model);
        }
    }
    assert_matches(tree, model);
}

/* Enough entries for three levels. */
static size_t three_levels(const btree *tree) {
    return (size_t)tree->capacity * tree->capacity * 3 / 2;
}

/* ---- One thread ---- */

static void random_changes_match_the_model(void **state) {
    (void)state;
    for (size_t i = 0; i < PAWL_COUNT(key_widths); i++) {
        uint64_t seed = i + 1;
        btree *tree = create(&os_linux, key_widths[i]);
        model model = model_create(key_widths[i]);
        assert_matches(tree, &model);
        wander(tree, &model, &seed, three_levels(tree));
        assert_int_equal(LOAD(&tree->root->height), 2);
        wander(tree, &model, &seed, 0);
        assert_int_equal(LOAD(&tree->root->height), 0);
        wander(tree, &model, &seed, 300);
        model_destroy(&model);
        btree_destroy(tree);
    }
}

static void built_trees_match_the_model(void **state) {
    (void)state;
    for (size_t i = 0; i < PAWL_COUNT(key_widths); i++) {
        uint64_t seed = i + 100;
        /* One tree throughout, so that builds also start from a pool with freed nodes. */
        btree *tree = create(&os_linux, key_widths[i]);
        model model = model_create(key_widths[i]);
        const size_t two_levels = (size_t)tree->capacity * (tree->capacity - tree->slack);
        const size_t sizes[] = {0,         1, tree->capacity, tree->capacity + 1, two_levels + 1,
                                two_levels};
        for (size_t j = 0; j < PAWL_COUNT(sizes); j++) {
            model_grow(&model, &seed, sizes[j]);
            uint64_t *entries = model_shuffled(&model, &seed);
            assert_int_equal(btree_build(tree, entries, model.count), PAWL_OK);
            free(entries);
            assert_matches(tree, &model);
            wander(tree, &model, &seed, model.count + 200);
            for (; model.count > 0; model.count--) {
                btree_drop(tree, model_row(&model, model.count - 1), UINT32_MAX);
            }
            assert_matches(tree, &model);
        }
        model_destroy(&model);
        btree_destroy(tree);
    }
}

static void sort_matches_qsort(void **state) {
    (void)state;
    static const size_t sizes[] = {0, 1, 2, 24, 25, 26, 100, 1000, 12000};
    uint64_t seed = 7;
    for (size_t i = 0; i < PAWL_COUNT(key_widths); i++) {
        size_t words = key_widths[i] + 1;
        const size_t entry_bytes = words * sizeof(uint64_t);
        for (size_t j = 0; j < PAWL_COUNT(sizes); j++) {
            uint64_t *sorted = allocate(sizes[j], entry_bytes);
            uint64_t *expected = allocate(sizes[j], entry_bytes);
            for (size_t k = 0; k < sizes[j]; k++) {
                memcpy(sorted + k * words, random_entry(&seed, words).words, entry_bytes);
            }
            memcpy(expected, sorted, sizes[j] * entry_bytes);
            qsort_r(expected, sizes[j], entry_bytes, compare, &words);
            assert_int_equal(sort_entries(&os_linux, sorted, sizes[j], key_widths[i]), PAWL_OK);
            assert_int_equal(memcmp(sorted, expected, sizes[j] * entry_bytes), 0);
            free(sorted);
            free(expected);
        }
    }
}

static void a_million_equal_keys_come_in_order_of_id(void **state) {
    (void)state;
    enum { COUNT = 1000000, KEY = 42, BATCH = 777 };
    uint64_t(*entries)[2] = allocate(COUNT, sizeof *entries);
    for (uint64_t i = 0; i < COUNT; i++) {
        entries[i][0] = KEY;
        entries[i][1] = i * 7919 % COUNT + 1;
    }
    btree *tree = create(&os_linux, 1);
    assert_int_equal(btree_build(tree, entries[0], COUNT), PAWL_OK);
    add_pair(tree, KEY - 1, UINT64_MAX);
    add_pair(tree, KEY + 1, 0);
    for (uint64_t id = 1; id <= COUNT; id += 1009) {
        drop_pair(tree, KEY, id);
        assert_int_equal(btree_count(tree), COUNT + 1);
        add_pair(tree, KEY, id);
    }
    assert_sound(tree);
    for (int descending = 0; descending < 2; descending++) {
        uint64_t low[2] = {KEY, 0};
        uint64_t high[2] = {KEY, UINT64_MAX};
        uint64_t seen = 0;
        for (size_t count = BATCH; count == BATCH;) {
            count = btree_scan(tree, low, high, descending, entries[0], BATCH);
            for (size_t i = 0; i < count; i++, seen++) {
                assert_true(entries[i][0] == KEY &&
                            entries[i][1] == (descending ? COUNT - seen : seen + 1));
            }
            *(descending ? &high[1] : &low[1]) = descending ? COUNT - seen : seen + 1;
        }
        assert_int_equal(seen, COUNT);
    }
    btree_destroy(tree);
    free(entries);
}

static void misuse_is_refused(void **state) {
    (void)state;
    assert_null(btree_create(&os_linux, BTREE_MAX_KEY_WORDS + 1));
    btree *tree = create(&os_linux, 1);
    uint64_t entries[] = {5, 1, 4, 1, 5, 1};
    assert_int_equal(btree_build(tree, entries, 3), PAWL_INVALID);
    assert_int_equal(btree_count(tree), 0);
    assert_int_equal(btree_add(tree, entries, UINT32_MAX), PAWL_OK);
    assert_int_equal(btree_add(tree, entries, 1), PAWL_LIMIT);
    assert_int_equal(btree_references(tree, entries), UINT32_MAX);
    assert_int_equal(btree_build(tree, entries, 1), PAWL_MISUSE);
    btree_destroy(tree);
}

/* Gives a field a wrong value, and expects the check to name the invariant. */
#define ASSERT_CAUGHT(tree, field, wrong, invariant)                     \
    do {                                                                 \
        const uint64_t right = (field);                                  \
        (field) = (wrong);                                               \
        const char *fault = btree_check(tree);                           \
        assert_int_equal(fault != NULL ? fault[0] - '0' : 0, invariant); \
        (field) = right;                                                 \
    } while (0)

static void the_check_finds_each_kind_of_damage(void **state) {
    (void)state;
    btree *tree = create(&os_linux, 1);
    for (uint64_t key = 1; key <= 500; key++) {
        add_pair(tree, key, 1);
    }
    btree_node *leaf = node_child(tree, tree->root, 1);
    ASSERT_CAUGHT(tree, leaf->height, 1, 1);
    ASSERT_CAUGHT(tree, leaf->count, 1, 2);
    ASSERT_CAUGHT(tree, leaf->entries[2], 0, 3);
    ASSERT_CAUGHT(tree, leaf->entries[0], 0, 4);
    ASSERT_CAUGHT(tree, tree->root->entries[0], 1, 5);
    ASSERT_CAUGHT(tree, node_values(tree, leaf)[0], 0, 6);
    ASSERT_CAUGHT(tree, tree->count, 499, 6);
    ASSERT_CAUGHT(tree, tree->issued, tree->issued + 1, 7);
    ASSERT_CAUGHT(tree, leaf->version, 1, 8);
    assert_sound(tree);
    btree_destroy(tree);
}

/* ---- Memory ---- */

static void ordered_additions_fill_their_nodes(void **state) {
    (void)state;
    enum { COUNT = 20000, ASCENDING = 0, DESCENDING, SEVERAL_RUNS, ORDERS };
    for (int order = ASCENDING; order < ORDERS; order++) {
        btree *tree = create(&os_linux, 1);
        assert_true(btree_bytes(tree) < 2048);
        for (uint64_t i = 0; i < COUNT; i++) {
            add_pair(tree, order == SEVERAL_RUNS ? i % 5 : 0, order == DESCENDING ? COUNT - i : i);
        }
        assert_sound(tree);
        /* An entry and its references take 20 bytes; half-full nodes would make that 41. */
        assert_in_range(btree_bytes(tree), COUNT * 20, COUNT * 24);
        btree_destroy(tree);
    }
}

static void memory_follows_the_entries(void **state) {
    (void)state;
    enum { COUNT = 10000 };
    btree *tree = create(&os_linux, 1);
    for (uint64_t key = 0; key < COUNT; key++) {
        add_pair(tree, key, 1);
    }
    const uint64_t bytes = btree_bytes(tree);
    /* Like timers, except that a few stay behind in every leaf. */
    for (uint64_t key = 0; key < 6 * COUNT; key++) {
        add_pair(tree, key + COUNT, 1);
        if (key % 40 != 0) {
            drop_pair(tree, key, 1);
        }
    }
    assert_sound(tree);
    assert_int_equal(btree_count(tree), COUNT + 6 * COUNT / 40);
    assert_true(btree_bytes(tree) < bytes * 3 / 2);
    btree_destroy(tree);
}

/* A table that refuses to allocate once its allowance is spent. */
typedef struct scarce_os {
    os_table table;
    uint64_t allowance;
    uint64_t refusals;
    int64_t blocks;
} scarce_os;

static bool grant(const os_table *os) {
    scarce_os *scarce = os->context;
    if (scarce->allowance == 0) {
        scarce->refusals++;
        return false;
    }
    scarce->allowance--;
    scarce->blocks++;
    return true;
}

static void *scarce_allocate(const os_table *os, size_t size, size_t alignment) {
    return grant(os) ? os_linux.allocate(&os_linux, size, alignment) : NULL;
}

static void *scarce_map(const os_table *os, size_t size, bool for_io) {
    return grant(os) ? os_linux.map(&os_linux, size, for_io) : NULL;
}

static void scarce_release(const os_table *os, void *memory) {
    ((scarce_os *)os->context)->blocks--;
    os_linux.release(&os_linux, memory);
}

static void scarce_unmap(const os_table *os, void *memory, size_t size, bool for_io) {
    ((scarce_os *)os->context)->blocks--;
    os_linux.unmap(&os_linux, memory, size, for_io);
}

static void scarce_init(scarce_os *os, uint64_t allowance) {
    *os = (scarce_os){.table = os_linux, .allowance = allowance};
    os->table.context = os;
    os->table.allocate = scarce_allocate;
    os->table.release = scarce_release;
    os->table.map = scarce_map;
    os->table.unmap = scarce_unmap;
}

static void a_failed_addition_changes_nothing(void **state) {
    (void)state;
    for (size_t i = 0; i < PAWL_COUNT(key_widths); i++) {
        uint64_t seed = i + 200;
        scarce_os os;
        scarce_init(&os, UINT64_MAX);
        btree *tree = create(&os.table, key_widths[i]);
        model model = model_create(key_widths[i]);
        /* Every allocation is refused once, and then granted. */
        os.allowance = 0;
        while (model.count < three_levels(tree)) {
            const entry target = random_entry(&seed, model.words);
            pawl_status status = PAWL_OK;
            while ((status = btree_add(tree, target.words, 1)) != PAWL_OK) {
                assert_int_equal(status, PAWL_NO_MEMORY);
                assert_matches(tree, &model);
                os.allowance = 1;
            }
            model_change(&model, target.words, 1);
        }
        assert_matches(tree, &model);
        const uint64_t refusals = os.refusals;
        assert_true(refusals >= 4);
        for (size_t row = 0; row < model.count; row++) {
            btree_drop(tree, model_row(&model, row), UINT32_MAX);
        }
        assert_int_equal(btree_count(tree), 0);
        assert_int_equal(os.refusals, refusals);
        model_destroy(&model);
        btree_destroy(tree);
        assert_int_equal(os.blocks, 0);
    }
}

static void a_failed_build_leaves_an_empty_tree(void **state) {
    (void)state;
    uint64_t seed = 300;
    model model = model_create(1);
    model_grow(&model, &seed, 5000);
    scarce_os os = {.refusals = 1};
    uint64_t allowance = 0;
    for (; os.refusals > 0; allowance++) {
        scarce_init(&os, allowance);
        btree *tree = btree_create(&os.table, 1);
        if (tree != NULL) {
            uint64_t *entries = model_shuffled(&model, &seed);
            const pawl_status status = btree_build(tree, entries, model.count);
            assert_int_equal(status, os.refusals > 0 ? PAWL_NO_MEMORY : PAWL_OK);
            if (status != PAWL_OK) {
                assert_sound(tree);
                assert_int_equal(btree_count(tree), 0);
                os.allowance = UINT64_MAX;
                assert_int_equal(btree_build(tree, entries, model.count), PAWL_OK);
            }
            assert_matches(tree, &model);
            free(entries);
            btree_destroy(tree);
        }
        assert_int_equal(os.blocks, 0);
    }
    assert_true(allowance > 4);
    model_destroy(&model);
}

/* ---- Readers beside the writer ---- */

/* Invariant 9, without relying on a reader to arrive within the few nanoseconds that matter. */
static void a_changed_node_has_a_new_version(void **state) {
    (void)state;
    enum { COUNT = 512, STEP = 77 };
    btree *tree = create(&os_linux, 1);
    uint64_t before[32][NARROW_NODE_BYTES / sizeof(uint64_t)];
    for (uint64_t i = 0; i < 2 * COUNT; i++) {
        const uint32_t issued = tree->issued;
        assert_true(issued < PAWL_COUNT(before));
        for (uint32_t number = 1; number <= issued; number++) {
            memcpy(before[number], node_at(tree, number), NARROW_NODE_BYTES);
        }
        (i < COUNT ? add_pair : drop_pair)(tree, i * STEP % COUNT, 1);
        for (uint32_t number = 1; number <= issued; number++) {
            const btree_node *node = node_at(tree, number);
            assert_true(node->version > before[number][0] ||
                        memcmp(before[number], (const uint8_t *)node, NARROW_NODE_BYTES) == 0);
        }
    }
    btree_destroy(tree);
}

enum { READERS = 2, SCAN_SPAN = 256 };

/* Numbers below `span` are in play, and the multiples of `stride` never leave the tree. */
typedef struct race {
    btree *tree;
    size_t words;
    uint64_t span;
    uint64_t stride;
    uint64_t scans; /* for each reader */
    _Atomic uint32_t started;
    _Atomic uint32_t finished;
    _Atomic(const char *) fault;
} race;

/* The last word depends on the first, which shows up an entry that is made of two. */
static entry numbered(uint64_t number, size_t words) {
    entry result = {{number}};
    result.words[words - 1] = ~number;
    return result;
}

static const char *check_race_scan(race *race, uint64_t *seed, uint64_t *found) {
    const size_t words = race->words;
    const uint64_t low = random_word(seed) % race->span;
    const uint64_t high = min_u64(low + random_word(seed) % SCAN_SPAN, race->span - 1);
    const bool descending = random_word(seed) % 2 == 0;
    const size_t count = btree_scan(race->tree, numbered(low, words).words,
                                    numbered(high, words).words, descending, found, SCAN_SPAN + 1);
    uint64_t least = low;
    uint64_t lasting = 0;
    for (size_t i = 0; i < count; i++) {
        const uint64_t *current = found + (descending ? count - 1 - i : i) * words;
        if (current[words - 1] != ~current[0]) {
            return "a torn entry";
        }
        if (current[0] < least || current[0] > high) {
            return "an entry repeated, out of order or out of range";
        }
        least = current[0] + 1;
        lasting += current[0] % race->stride == 0;
    }
    const uint64_t expected = high / race->stride + 1 - (low + race->stride - 1) / race->stride;
    return lasting == expected ? NULL : "a lasting entry missed";
}

static void *read_beside(void *argument) {
    race *race = argument;
    uint64_t seed = atomic_fetch_add(&race->started, 1) + 400;
    uint64_t *found = allocate(SCAN_SPAN + 1, race->words * sizeof(uint64_t));
    for (uint64_t i = 0; i < race->scans; i++) {
        const char *fault = check_race_scan(race, &seed, found);
        if (fault != NULL) {
            race->fault = fault;
            break;
        }
    }
    free(found);
    race->finished++;
    return NULL;
}

/* The writer fills and empties the span until the readers are done, so a starved one is a timeout.
 */
static void run_race(uint32_t key_words, uint64_t span, uint64_t stride, uint64_t scans) {
    race race = {create(&os_linux, key_words), key_words + 1, span, stride, scans};
    for (uint64_t number = 0; number < span; number += stride) {
        assert_int_equal(btree_add(race.tree, numbered(number, race.words).words, 1), PAWL_OK);
    }
    pthread_t readers[READERS];
    for (size_t i = 0; i < READERS; i++) {
        assert_int_equal(pthread_create(&readers[i], NULL, read_beside, &race), 0);
    }
    for (uint64_t round = 0; race.finished < READERS; round++) {
        /* Spans are powers of two, so an odd step reaches every number. */
        const uint64_t step = round % 3 == 0 ? 1 : 2 * round + 1;
        for (uint64_t i = 0; i < span; i++) {
            const entry target = numbered(i * step % span, race.words);
            if (round % 2 == 1) {
                btree_drop(race.tree, target.words, 1);
            } else if (btree_add(race.tree, target.words, 1) != PAWL_OK) {
                race.fault = "an addition failed";
            }
        }
    }
    for (size_t i = 0; i < READERS; i++) {
        assert_int_equal(pthread_join(readers[i], NULL), 0);
    }
    const char *fault = race.fault;
    if (fault != NULL) {
        fail_msg("%s", fault);
    }
    assert_sound(race.tree);
    assert_int_equal(race.tree->starving_readers, 0);
    btree_destroy(race.tree);
}

static void readers_finish_while_one_leaf_keeps_changing(void **state) {
    (void)state;
    run_race(1, 32, 2, 50000);
}

static void readers_miss_nothing_while_the_root_splits_and_merges(void **state) {
    (void)state;
    run_race(1, 128, 8, 50000);
    run_race(BTREE_MAX_KEY_WORDS, 256, 16, 3000);
}

static void readers_miss_nothing_while_nodes_are_reused(void **state) {
    (void)state;
    run_race(1, 4096, 16, 30000);
    run_race(5, 1024, 16, 15000);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(random_changes_match_the_model),
        cmocka_unit_test(built_trees_match_the_model),
        cmocka_unit_test(sort_matches_qsort),
        cmocka_unit_test(a_million_equal_keys_come_in_order_of_id),
        cmocka_unit_test(misuse_is_refused),
        cmocka_unit_test(the_check_finds_each_kind_of_damage),
        cmocka_unit_test(ordered_additions_fill_their_nodes),
        cmocka_unit_test(memory_follows_the_entries),
        cmocka_unit_test(a_failed_addition_changes_nothing),
        cmocka_unit_test(a_failed_build_leaves_an_empty_tree),
        cmocka_unit_test(a_changed_node_has_a_new_version),
        cmocka_unit_test(readers_finish_while_one_leaf_keeps_changing),
        cmocka_unit_test(readers_miss_nothing_while_the_root_splits_and_merges),
        cmocka_unit_test(readers_miss_nothing_while_nodes_are_reused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
