/* Unbounded text, bytes and lists against a model, at every size, and what they cost. */
#include "support/crash.h"
#include "support/heap.h"
#include "support/task.h"

#include <pawl/admin.h>

#include <stdlib.h>
#include <string.h>

PAWL_DEFINE(Step, (int32_t, x), (int32_t, y), (int32_t, z));
PAWL_DEFINE(Letter, (pawl_string, text), (int64_t, stamp), (pawl_bytes, data),
            PAWL_LIST(pawl_entity, friends), PAWL_LIST(Step, path));

static const pawl_component components[] = {
    PAWL_DEFINED(Letter),
    {"Parcel", Letter_fields, PAWL_COUNT(Letter_fields), sizeof(Letter), .attachable = true}};
static const pawl_archetype archetypes[] = {PAWL_ARCHETYPE("Mail", "Letter")};

static const struct {
    const char *name;
    size_t element_size;
} fields[] = {{"Letter.text", 1}, {"Letter.data", 1}, {"Letter.friends", 8}, {"Letter.path", 12},
              {"Parcel.text", 1}, {"Parcel.data", 1}, {"Parcel.friends", 8}, {"Parcel.path", 12}};

enum {
    FIELDS = PAWL_COUNT(fields),
    MAILS = 3,
    MOST_BYTES = 13000,
    PIECE_BYTES = 4064,
    READERS = 3
};

typedef struct value {
    size_t size;
    uint8_t bytes[MOST_BYTES];
} value;

typedef struct office {
    pawl_entity mails[MAILS];
    value values[MAILS][FIELDS];
} office;

static void declare(fixture *test) {
    test->options.components = components;
    test->options.component_count = PAWL_COUNT(components);
    test->options.archetypes = archetypes;
    test->options.archetype_count = PAWL_COUNT(archetypes);
}

static office *copy_of(const office *model) {
    office *copy = malloc(sizeof *copy);
    assert_non_null(copy);
    return memcpy(copy, model, sizeof *copy);
}

static pawl_status spawn_mail(pawl_txn *txn, pawl_entity *mail) {
    return PAWL_SPAWN(txn, "Mail", mail, PAWL_INITIAL(Letter, &(Letter){0}),
                      {"Parcel", &(Letter){0}, sizeof(Letter)});
}

static office *open_office(fixture *test) {
    static const office empty;
    office *model = copy_of(&empty);
    declare(test);
    open_db(test);
    pawl_txn *txn = begin(test);
    for (size_t i = 0; i < MAILS; i++) {
        assert_ok(spawn_mail(txn, &model->mails[i]));
    }
    commit(txn);
    return model;
}

static void assert_contents(pawl_txn *txn, pawl_entity mail, size_t field, const void *bytes,
                            size_t size) {
    const void *lent = NULL;
    size_t count = 0;
    assert_ok(
        pawl_txn_get(txn, mail, fields[field].name, fields[field].element_size, &lent, &count));
    assert_int_equal(count * fields[field].element_size, size);
    assert_int_equal((uintptr_t)lent % 16, 0);
    assert_true(lent != NULL && memcmp(lent, bytes, size) == 0 && ((const char *)lent)[size] == 0);
}

static void assert_sees(pawl_txn *txn, const office *model) {
    for (size_t i = 0; i < MAILS; i++) {
        const value *values = model->values[i];
        Letter letter;
        assert_ok(PAWL_READ(txn, model->mails[i], Letter, &letter));
        assert_int_equal(letter.text.length, values[0].size);
        assert_int_equal(letter.path.count * sizeof(Step), values[3].size);
        for (size_t field = 0; field < FIELDS; field++) {
            assert_contents(txn, model->mails[i], field, values[field].bytes, values[field].size);
        }
    }
}

static void assert_stored(const fixture *test, const office *model) {
    pawl_txn *txn = begin(test);
    assert_sees(txn, model);
    roll_back(txn);
}

/* Most sizes lie at the edge of a size class, of a page, or of a piece of the store. */
static size_t some_size(dice *random) {
    static const size_t edges[] = {1,    16,   32,   128,         160,  256,
                                   1024, 3584, 4096, PIECE_BYTES, 8192, (size_t)3 * PIECE_BYTES};
    return dice_one_in(random, 4) ? dice_below(random, 300)
                                  : DICE_PICK(random, edges) + dice_below(random, 3) - 1;
}

/* Few letters, so that a change often leaves some bytes as they were. */
static void scribble(dice *random, uint8_t *bytes, size_t size) {
    for (size_t at = 0, length = 0; at < size; at += length) {
        length = 1 + dice_below(random, size - at < 60 ? size - at : 60);
        memset(bytes + at, 'a' + (int)dice_below(random, 2), length);
    }
}

static pawl_status remove_part(pawl_txn *txn, pawl_entity mail, size_t field, value *changed,
                               dice *random) {
    const size_t unit = fields[field].element_size;
    const size_t old = changed->size / unit;
    const size_t count = dice_below(random, 1 + (old > 3 && dice_one_in(random, 2) ? 3 : old));
    const size_t first = dice_one_in(random, 3) ? old - count : dice_below(random, old - count + 1);
    PAWL_TRY(pawl_txn_remove(txn, mail, fields[field].name, first, count));
    changed->size -= count * unit;
    memmove(changed->bytes + first * unit, changed->bytes + (first + count) * unit,
            changed->size - first * unit);
    return PAWL_OK;
}

static pawl_status change_value(pawl_txn *txn, pawl_entity mail, size_t field, value *changed,
                                dice *random) {
    const char *name = fields[field].name;
    const size_t unit = fields[field].element_size;
    const size_t old = changed->size / unit;
    if (dice_one_in(random, 6)) {
        return remove_part(txn, mail, field, changed, random);
    }
    const uint32_t way = dice_below(random, 4);
    const size_t first = way == 0 ? 0 : way == 1 ? dice_below(random, old + 1) : old;
    const size_t room = (way == 1 ? old : MOST_BYTES / unit) - first;
    size_t count =
        way == 0 || dice_one_in(random, 4) ? some_size(random) / unit : dice_below(random, 4);
    count = count < room ? count : room;
    uint8_t bytes[MOST_BYTES];
    const void *source = bytes;
    scribble(random, bytes, count * unit);
    if (count <= old && dice_one_in(random, 5)) {
        PAWL_TRY(pawl_txn_get(txn, mail, name, unit, &source, NULL));
        memcpy(bytes, changed->bytes, count * unit);
    }
    PAWL_TRY(way == 0   ? pawl_txn_set(txn, mail, name, unit, source, count)
             : way == 1 ? pawl_txn_patch(txn, mail, name, unit, first, source, count)
                        : pawl_txn_append(txn, mail, name, unit, source, count));
    memcpy(changed->bytes + first * unit, bytes, count * unit);
    changed->size = way == 1 ? changed->size : (first + count) * unit;
    return PAWL_OK;
}

static void change(pawl_txn *txn, office *model, dice *random) {
    const size_t number = dice_below(random, MAILS);
    pawl_entity *mail = &model->mails[number];
    size_t first_emptied = FIELDS;
    if (dice_one_in(random, 60)) {
        assert_ok(pawl_txn_destroy(txn, *mail));
        assert_ok(spawn_mail(txn, mail));
        first_emptied = 0;
    } else if (dice_one_in(random, 40)) {
        assert_ok(pawl_txn_detach(txn, *mail, "Parcel"));
        assert_ok(pawl_txn_attach(txn, *mail, "Parcel", &(Letter){0}, sizeof(Letter)));
        first_emptied = FIELDS / 2;
    } else if (dice_one_in(random, 15)) {
        assert_ok(PAWL_WRITE(txn, *mail, Letter, &(Letter){.stamp = dice_below(random, 9)}));
    } else {
        const size_t field = dice_below(random, FIELDS);
        for (uint32_t left = 1 + dice_below(random, 3); left > 0; left--) {
            assert_ok(change_value(txn, *mail, field, &model->values[number][field], random));
        }
    }
    for (size_t field = first_emptied; field < FIELDS; field++) {
        model->values[number][field].size = 0;
    }
}

static void play(pawl_txn *txn, office *model, dice *random, int depth) {
    for (uint32_t left = 1 + dice_below(random, 14); left > 0; left--) {
        if (depth == 2 || !dice_one_in(random, 10)) {
            change(txn, model, random);
            continue;
        }
        pawl_savepoint savepoint;
        office *before = copy_of(model);
        assert_ok(pawl_txn_savepoint(txn, &savepoint));
        play(txn, model, random, depth + 1);
        if (!dice_one_in(random, 3)) {
            assert_ok(pawl_txn_rollback_to(txn, savepoint));
            *model = *before;
        }
        assert_ok(pawl_txn_release(txn, savepoint));
        assert_sees(txn, model);
        free(before);
    }
}

typedef struct reader {
    pawl_txn *txn;
    office seen;
} reader;

static void end_reader(reader *old) {
    if (old->txn != NULL) {
        assert_sees(old->txn, &old->seen);
        roll_back(old->txn);
        old->txn = NULL;
    }
}

static uint64_t follow_the_model(fixture *test) {
    office *model = open_office(test);
    static reader readers[READERS];
    uint64_t pages_read = 0;
    for (int round = 1; round <= WORKLOAD(800, 8); round++) {
        name_variant(test, "round %d", round);
        office *changed = copy_of(model);
        pawl_txn *txn = begin(test);
        play(txn, changed, &test->random, 0);
        if (dice_one_in(&test->random, 6)) {
            roll_back(txn);
        } else {
            commit(txn);
            *model = *changed;
        }
        free(changed);
        reader *old = &readers[dice_below(&test->random, READERS)];
        if (dice_one_in(&test->random, 3)) {
            end_reader(old);
            if (dice_one_in(&test->random, 2)) {
                old->txn = begin(test);
                old->seen = *model;
            }
        }
        if (dice_one_in(&test->random, 6)) {
            assert_ok(pawl_db_checkpoint(test->db));
            assert_ok(pawl_db_fence(test->db, 0));
            assert_stored(test, model);
        }
        if (round % 50 == 0) {
            for (size_t i = 0; i < READERS; i++) {
                end_reader(&readers[i]);
            }
            const uint64_t hash = hash_of(test);
            pages_read += stats_of(test).pages_read;
            reopen_db(test);
            assert_int_equal(hash_of(test), hash);
            assert_stored(test, model);
        }
    }
    close_db(test);
    assert_ok(pawl_check(test->path.text, NULL, NULL));
    free(model);
    return pages_read;
}

static void contents_follow_the_model(fixture *test) {
    assert_int_equal(follow_the_model(test), 0);
}

static void contents_follow_the_model_under_a_page_budget(fixture *test) {
    test->options.page_budget_bytes = 16 << 10;
    assert_true(follow_the_model(test) > 100);
}

static void a_lack_of_memory_changes_no_contents(fixture *test) {
    const heap *memory = use_counted_heap(&test->options);
    test->options.page_budget_bytes = 16 << 10;
    office *model = open_office(test);
    int failed_commits = 0;
    for (int round = 0; round < WORKLOAD(180, 3); round++) {
        name_variant(test, "round %d", round);
        office *changed = copy_of(model);
        pawl_txn *txn = begin(test);
        fail_own_allocation(round % 2 == 0 ? 1 + round / 2 % 8 : 0);
        for (int i = 0; i < 6; i++) {
            const size_t number = dice_below(&test->random, MAILS);
            const size_t field = dice_below(&test->random, FIELDS);
            const pawl_status status = change_value(txn, changed->mails[number], field,
                                                    &changed->values[number][field], &test->random);
            assert_status(status == PAWL_OK ? PAWL_OK : PAWL_NO_MEMORY, status);
        }
        fail_own_allocation(0);
        /* It can only be rolled back if a page could not be read back. */
        if (pawl_txn_has(txn, changed->mails[0], "Letter", &(bool){false}) == PAWL_OK) {
            assert_sees(txn, changed);
        }
        fail_own_allocation(round % 2 != 0 ? 1 + round / 2 % 8 : 0);
        const pawl_status status = pawl_txn_commit(txn, NULL);
        failed_commits += fail_own_allocation(0) && status != PAWL_OK;
        assert_status(status == PAWL_OK ? PAWL_OK : PAWL_NO_MEMORY, status);
        *model = status == PAWL_OK ? *changed : *model;
        free(changed);
        assert_stored(test, model);
        close_db(test);
        assert_int_equal(memory->bytes, 0);
        open_db(test);
    }
    assert_true(failed_commits > 0);
    free(model);
}

static void a_change_that_would_do_something_else_is_refused(fixture *test) {
    office *model = open_office(test);
    const pawl_entity mail = model->mails[0];
    const char *text = NULL;
    Letter letter;
    pawl_txn *txn = begin(test);
    assert_ok(pawl_txn_set_text(txn, mail, "Letter.text", "a\xc3\xa9z"));
    assert_status(PAWL_INVALID, pawl_txn_remove(txn, mail, "Letter.text", 1, 1));
    assert_status(PAWL_INVALID, pawl_txn_remove(txn, mail, "Letter.text", 2, 1));
    assert_status(PAWL_INVALID, pawl_txn_remove(txn, mail, "Letter.text", 3, 2));
    assert_status(PAWL_INVALID, pawl_txn_remove(txn, mail, "Letter.text", 1, SIZE_MAX));
    assert_status(PAWL_INVALID, pawl_txn_remove(txn, mail, "Letter.stamp", 0, 0));
    assert_ok(PAWL_READ(txn, mail, Letter, &letter));
    for (letter.text.length = 0; letter.text.length < 4; letter.text.length++) {
        assert_status(PAWL_INVALID, PAWL_WRITE(txn, mail, Letter, &letter));
    }
    assert_ok(PAWL_WRITE(txn, mail, Letter, &letter));
    const int32_t numbers[6] = {0};
    assert_status(PAWL_INVALID,
                  PAWL_SPAWN(txn, "Mail", NULL, PAWL_INITIAL_LIST("Letter.path", numbers, 6)));
    assert_ok(pawl_txn_remove(txn, mail, "Letter.text", 1, 2));
    assert_ok(pawl_txn_get_text(txn, mail, "Letter.text", &text));
    assert_string_equal(text, "az");
    commit(txn);
    free(model);
}

enum { SIZES = PIECE_BYTES + 40 };

static uint8_t *make_pattern(size_t size) {
    uint8_t *bytes = malloc(size);
    dice random = {7};
    assert_non_null(bytes);
    for (size_t at = 0; at < size; at += sizeof(uint64_t)) {
        memcpy(bytes + at, &(uint64_t){dice_roll(&random)}, sizeof(uint64_t));
    }
    return bytes;
}

static void grow_each_by_one(fixture *test) {
    const pawl_entity *mails = test->shared;
    const uint8_t *pattern = make_pattern((size_t)2 * SIZES);
    pawl_txn *txn = begin_with(test, (pawl_txn_options){0});
    for (size_t size = 0; size < SIZES; size++) {
        assert_ok(pawl_txn_append(txn, mails[size], "Letter.data", 1, pattern + 2 * size, 1));
    }
    commit(txn);
    crash_now();
}

static void every_size_is_kept_apart_from_its_neighbours(fixture *test) {
    pawl_entity *mails = share_memory(test, SIZES * sizeof *mails);
    uint8_t *pattern = make_pattern((size_t)2 * SIZES);
    declare(test);
    test->options.log_segment_bytes = test->options.checkpoint_bytes = 0;
    open_db(test);
    pawl_txn *txn = begin(test);
    for (size_t size = 0; size < SIZES; size++) {
        assert_ok(PAWL_SPAWN(txn, "Mail", &mails[size],
                             PAWL_INITIAL_LIST("Letter.data", pattern + size, size)));
    }
    commit(txn);
    crash_after(test, grow_each_by_one);
    open_db(test);
    txn = begin(test);
    for (size_t size = 0; size < SIZES; size++) {
        assert_contents(txn, mails[size], 1, pattern + size, size + 1);
    }
    roll_back(txn);
    free(pattern);
}

/* The bytes of log that the commit takes. */
static uint64_t commit_and_measure(const fixture *test, pawl_txn *txn) {
    assert_ok(pawl_db_flush(test->db));
    const uint64_t before = stats_of(test).log_bytes;
    commit(txn);
    assert_ok(pawl_db_flush(test->db));
    return stats_of(test).log_bytes - before;
}

static void the_largest_value_logs_only_the_part_that_changes(fixture *test) {
    enum { MOST = PAWL_MAX_VALUE_BYTES, SMALL_COMMIT_BYTES = 16 << 10 };
    uint8_t *bytes = make_pattern(MOST + 8);
    test->options.log_segment_bytes = test->options.checkpoint_bytes = 0;
    office *model = open_office(test);
    const pawl_entity mail = model->mails[0];
    pawl_txn *txn = begin(test);
    assert_status(PAWL_LIMIT, pawl_txn_set(txn, mail, "Letter.data", 1, bytes, MOST + 1));
    assert_error_mentions("data");
    assert_status(PAWL_LIMIT, pawl_txn_set(txn, mail, "Letter.friends", 8, bytes, SIZE_MAX / 4));
    assert_status(PAWL_LIMIT,
                  PAWL_SPAWN(txn, "Mail", NULL, PAWL_INITIAL_LIST("Letter.data", bytes, MOST + 1)));
    assert_ok(pawl_txn_set(txn, mail, "Letter.data", 1, bytes, MOST - 1));
    assert_true(commit_and_measure(test, txn) >= MOST - 1);

    txn = begin(test);
    assert_status(PAWL_LIMIT, PAWL_APPEND(txn, mail, "Letter.data", bytes, 2));
    assert_ok(PAWL_APPEND(txn, mail, "Letter.data", bytes + MOST - 1, 1));
    assert_in_range(commit_and_measure(test, txn), 1, SMALL_COMMIT_BYTES);

    txn = begin(test);
    for (size_t at = 5; at < MOST; at += MOST / 4) {
        bytes[at] ^= 1;
        assert_ok(PAWL_PATCH(txn, mail, "Letter.data", at, bytes + at, 1));
    }
    assert_in_range(commit_and_measure(test, txn), 1, SMALL_COMMIT_BYTES);

    txn = begin(test);
    assert_ok(PAWL_WRITE(txn, mail, Letter, &(Letter){.stamp = 1}));
    assert_in_range(commit_and_measure(test, txn), 1, SMALL_COMMIT_BYTES);

    reopen_db(test);
    txn = begin(test);
    assert_contents(txn, mail, 1, bytes, MOST);
    roll_back(txn);
    free(model);
    free(bytes);
}

static void churn(fixture *test, office *model, int rounds) {
    for (int round = 0; round < rounds; round++) {
        pawl_txn *txn = begin(test);
        for (int i = 0; i < 8; i++) {
            change(txn, model, &test->random);
        }
        commit(txn);
        assert_ok(pawl_db_fence(test->db, 0));
        if (round % 20 == 0) {
            assert_ok(pawl_db_checkpoint(test->db));
        }
    }
}

static void memory_and_the_store_level_off_under_churn(fixture *test) {
    office *model = open_office(test);
    churn(test, model, WORKLOAD(400, 4));
    const pawl_db_stats before = stats_of(test);
    churn(test, model, WORKLOAD(1600, 8));
    const pawl_db_stats after = stats_of(test);
    assert_true(after.page_bytes <= before.page_bytes + sizeof *model);
    assert_true(after.entity_bytes <= before.entity_bytes + (64 << 10));
    assert_true(after.store_file_bytes <= 2 * before.store_file_bytes + (1 << 20));
    assert_int_equal(after.version_bytes, 0);

    size_t live_bytes = 0;
    pawl_txn *txn = begin(test);
    for (size_t i = 0; i < MAILS; i++) {
        assert_ok(pawl_txn_destroy(txn, model->mails[i]));
        for (size_t field = 0; field < FIELDS; field++) {
            live_bytes += model->values[i][field].size;
        }
    }
    commit(txn);
    assert_true(stats_of(test).page_bytes + live_bytes <= after.page_bytes);
    free(model);
}

static void a_lent_pointer_outlives_the_expiry_of_its_snapshot(fixture *test) {
    static const uint8_t large[100 << 10];
    test->options.version_limit_bytes = 256 << 10;
    office *model = open_office(test);
    const pawl_entity mail = model->mails[0];
    pawl_txn *txn = begin(test);
    assert_ok(pawl_txn_set_text(txn, mail, "Letter.text", "kept"));
    commit(txn);
    const char *lent = NULL;
    pawl_txn *old = begin(test);
    assert_ok(pawl_txn_get_text(old, mail, "Letter.text", &lent));
    for (size_t i = 0; i < 8; i++) {
        txn = begin(test);
        assert_ok(pawl_txn_set_text(txn, mail, "Letter.text", i % 2 == 0 ? "lost" : "gone"));
        assert_ok(PAWL_SET_LIST(txn, mail, "Letter.data", large, sizeof large - i));
        commit(txn);
    }
    assert_string_equal(lent, "kept");
    assert_status(PAWL_EXPIRED, pawl_txn_get_text(old, mail, "Letter.text", &lent));
    roll_back(old);
    free(model);
}

enum { WRITERS = 3, APPENDS = WORKLOAD(900, 3) };

typedef struct writer {
    pawl_db *db;
    pawl_entity mail;
} writer;

/* Each element is its own position, and the first is patched to their number. */
static pawl_status append_position(pawl_txn *txn, void *user) {
    const writer *self = user;
    const uint64_t *list = NULL;
    size_t count = 0;
    PAWL_TRY(PAWL_GET_LIST(txn, self->mail, "Letter.friends", &list, &count));
    for (size_t i = 0; i < count; i += 1 + count / 16) {
        EXPECT(list[i] == (i == 0 ? count : i));
    }
    PAWL_TRY(PAWL_APPEND(txn, self->mail, "Letter.friends", &(uint64_t){count}, 1));
    return PAWL_PATCH(txn, self->mail, "Letter.friends", 0, &(uint64_t){count + 1}, 1);
}

static pawl_status append_many(void *user) {
    const writer *self = user;
    for (int i = 0; i < APPENDS; i++) {
        PAWL_TRY(pawl_txn_retry(self->db, &(pawl_txn_options){.durability = PAWL_DEFERRED},
                                UINT32_MAX, append_position, user, NULL));
        if (i % 30 == 0) {
            PAWL_TRY(pawl_db_checkpoint(self->db));
            PAWL_TRY(pawl_db_fence(self->db, 0));
        }
    }
    return PAWL_OK;
}

static void threads_lose_no_append_while_the_list_is_paged_out(fixture *test) {
    test->options.page_budget_bytes = 4096;
    office *model = open_office(test);
    writer shared = {test->db, model->mails[0]};
    task tasks[WRITERS];
    for (size_t i = 0; i < WRITERS; i++) {
        start_task(&tasks[i], append_many, &shared);
    }
    assert_ok(join_tasks(tasks, WRITERS));
    reopen_db(test);
    const uint64_t *list = NULL;
    size_t count = 0;
    pawl_txn *txn = begin(test);
    assert_ok(PAWL_GET_LIST(txn, shared.mail, "Letter.friends", &list, &count));
    assert_int_equal(count, WRITERS * APPENDS);
    for (size_t i = 0; i < count; i++) {
        assert_int_equal(list[i], i == 0 ? count : i);
    }
    roll_back(txn);
    free(model);
}

int main(void) {
    /* These take more room than a folder in memory may have. */
    const struct CMUnitTest large[] = {
        TEST_UNOPENED(every_size_is_kept_apart_from_its_neighbours),
        TEST_UNOPENED(the_largest_value_logs_only_the_part_that_changes),
    };
    const int failures = cmocka_run_group_tests(large, NULL, NULL);
    prefer_folders_in_memory();
    const struct CMUnitTest tests[] = {
        TEST_UNOPENED(contents_follow_the_model),
        TEST_UNOPENED(contents_follow_the_model_under_a_page_budget),
        TEST_UNOPENED(a_lack_of_memory_changes_no_contents),
        TEST_UNOPENED(a_change_that_would_do_something_else_is_refused),

        TEST_UNOPENED(memory_and_the_store_level_off_under_churn),
        TEST_UNOPENED(a_lent_pointer_outlives_the_expiry_of_its_snapshot),
        TEST_UNOPENED(threads_lose_no_append_while_the_list_is_paged_out),
    };
    return failures + cmocka_run_group_tests(tests, NULL, NULL);
}
