/* Members that Pawl did not set are never followed, and bad contents change nothing. */
#include "support/heap.h"
#include "support/ticks.h"

#include <pawl/admin.h>

#include <string.h>

PAWL_DEFINE(Label, PAWL_ARRAY(char, word, 7), (bool, is_bold));
PAWL_DEFINE(Sign, (pawl_string, front), (pawl_string, back), (pawl_string, key, PAWL_INDEXED),
            PAWL_LIST(Label, labels), PAWL_LIST(bool, lamps), (float, x), (float, y));

static const pawl_component components[] = {
    PAWL_DEFINED(Sign),
    {"Sticker", Sign_fields, PAWL_COUNT(Sign_fields), sizeof(Sign), .attachable = true}};
static const pawl_archetype archetypes[] = {{"Post", "Sign", .position = "Sign.x, Sign.y"}};

static pawl_entity posts[2];

static void assert_text(pawl_txn *txn, pawl_entity post, const char *field, const char *expected) {
    const char *text = NULL;
    assert_ok(pawl_txn_get_text(txn, post, field, &text));
    assert_string_equal(text, expected);
}

static const heap *open_posts(fixture *test) {
    const heap *memory = use_counted_heap(&test->options);
    test->options.components = components;
    test->options.component_count = PAWL_COUNT(components);
    test->options.archetypes = archetypes;
    test->options.archetype_count = PAWL_COUNT(archetypes);
    open_db(test);
    pawl_txn *txn = begin(test);
    const pawl_initial values[] = {
        PAWL_INITIAL_TEXT("Sign.front", "north"), PAWL_INITIAL_TEXT("Sign.back", "süd"),
        PAWL_INITIAL_TEXT("Sticker.front", "north"), PAWL_INITIAL_TEXT("Sticker.back", "süd")};
    assert_ok(pawl_txn_spawn(txn, "Post", values, PAWL_COUNT(values), PAWL_COUNT(posts), posts));
    commit(txn);
    return memory;
}

/* Destroying all would free a value twice if two members had come to share it. */
static void assert_intact_to_the_end(fixture *test, const heap *memory) {
    reopen_db(test);
    pawl_txn *txn = begin(test);
    assert_int_equal(count_of(txn, (pawl_query){0}), PAWL_COUNT(posts));
    for (size_t i = 0; i < PAWL_COUNT(posts); i++) {
        assert_text(txn, posts[i], "Sign.front", "north");
        assert_text(txn, posts[i], "Sign.back", "süd");
        assert_text(txn, posts[i], "Sticker.front", "north");
        assert_ok(pawl_txn_destroy(txn, posts[i]));
    }
    commit(txn);
    close_db(test);
    assert_int_equal(memory->bytes, 0);
    assert_ok(pawl_check(test->path.text, NULL, NULL));
}

typedef enum way {
    BY_WRITE,
    BY_ATTACH,
    BY_COLUMN,
    BY_ATTACHED_COLUMN,
    BY_TELEPORT,
    BY_QUEUED_ATTACH,
    BY_SPAWN, /* from here on, only zeroes are right */
    BY_ATTACHING_SPAWN,
    BY_QUEUED_SPAWN,
    WAYS
} way;

typedef enum forgery {
    OF_OTHER_ENTITY,
    OF_OTHER_FIELD,
    MADE_UP,
    COUNT_ONLY,
    OWN_RESIZED,
    OWN_ALTERED, /* from here on, it passes for the field's own, and is ignored */
    OWN_OF_OTHER_KIND,
    STALE,
    FORGERIES
} forgery;

static struct {
    way how;
    forgery what;
    pawl_string stale;
    dice *random;
} attempt;

static pawl_status write_column(pawl_txn *txn, const char *name, const Sign *value) {
    pawl_cursor *cursor = NULL;
    PAWL_TRY(pawl_cursor_open(txn, &(pawl_query){.writes = name}, &cursor));
    for (pawl_run *run; (run = pawl_cursor_next(cursor)) != NULL;) {
        Sign *signs = pawl_run_column_mut(run, name, sizeof *signs);
        for (uint32_t i = 0; i < run->count; i++) {
            signs[i].front = run->entities[i].id == posts[0].id ? value->front : signs[i].front;
        }
    }
    return pawl_cursor_close(cursor);
}

static pawl_status write_forged(pawl_txn *txn, pawl_commands *commands) {
    Sign sign;
    Sign other;
    PAWL_TRY(PAWL_READ(txn, posts[0], Sign, &sign));
    PAWL_TRY(PAWL_READ(txn, posts[1], Sign, &other));
    const uint64_t noise = dice_roll(attempt.random);
    const pawl_string forged[FORGERIES] = {
        other.front,
        sign.back,
        {noise, 5, sign.front.owner_ ^ ((uint32_t)noise | 8)},
        {.length = 3},
        {sign.front.place_, UINT32_MAX, sign.front.owner_},
        {noise, sign.front.length, sign.front.owner_},
        {noise, sign.front.length, sign.front.owner_ | (1 + (uint32_t)(noise % 3))},
        attempt.stale};
    sign = (Sign){.front = forged[attempt.what]};
    const pawl_initial sticker = {"Sticker", &sign, sizeof sign};
    switch (attempt.how) {
    case BY_WRITE:
        return PAWL_WRITE(txn, posts[0], Sign, &sign);
    case BY_ATTACH:
        return pawl_txn_attach(txn, posts[0], "Sticker", &sign, sizeof sign);
    case BY_COLUMN:
    case BY_ATTACHED_COLUMN:
        return write_column(txn, attempt.how == BY_COLUMN ? "Sign" : "Sticker", &sign);
    case BY_TELEPORT:
        return pawl_txn_teleport(txn, posts[0], (pawl_entity){0}, &sign, sizeof sign);
    case BY_QUEUED_ATTACH:
        return pawl_commands_attach(commands, posts[0], "Sticker", &sign, sizeof sign)
                   ? PAWL_OK
                   : PAWL_INVALID;
    case BY_SPAWN:
        return PAWL_SPAWN(txn, "Post", NULL, PAWL_INITIAL(Sign, &sign));
    case BY_ATTACHING_SPAWN:
        return PAWL_SPAWN(txn, "Post", NULL, sticker);
    default:
        return PAWL_QUEUE_SPAWN(commands, "Post", sticker).id != 0 ? PAWL_OK : PAWL_INVALID;
    }
}

static pawl_status forge_in_system(pawl_context *context) {
    return write_forged(pawl_context_txn(context), pawl_context_commands(context));
}

static void a_forged_member_is_refused_or_ignored_by_every_write(fixture *test) {
    const heap *memory = open_posts(test);
    attempt.random = &test->random;
    Sign sign;
    for (int i = 0; i < 2; i++) {
        pawl_txn *txn = begin(test);
        assert_ok(PAWL_READ(txn, posts[0], Sign, &sign));
        assert_ok(pawl_txn_set_text(txn, posts[0], "Sign.front",
                                    i == 0 ? "a text whose place is freed" : "north"));
        commit(txn);
    }
    attempt.stale = sign.front;
    add_system(test, (pawl_system){.name = "forger", .run = forge_in_system});
    for (int round = 0; round < WAYS * FORGERIES; round++) {
        attempt.how = round / FORGERIES;
        attempt.what = round % FORGERIES;
        name_variant(test, "way %d, forgery %d", attempt.how, attempt.what);
        const bool passes = attempt.what >= OWN_ALTERED && attempt.how < BY_SPAWN;
        if (passes) {
            step(test, 1, 1);
        } else {
            assert_step_fails(test, "forger", "\"front\"");
        }
        if (attempt.how != BY_QUEUED_ATTACH && attempt.how != BY_QUEUED_SPAWN) {
            pawl_txn *txn = begin(test);
            assert_status(passes ? PAWL_OK : PAWL_INVALID, write_forged(txn, NULL));
            const bool has_lost_a_write =
                !passes && (attempt.how == BY_COLUMN || attempt.how == BY_ATTACHED_COLUMN);
            assert_status(has_lost_a_write ? PAWL_INVALID : PAWL_OK, pawl_txn_commit(txn, NULL));
        }
    }
    assert_intact_to_the_end(test, memory);
}

static void a_member_from_before_a_rollback_or_a_detach_brings_nothing_back(fixture *test) {
    const heap *memory = open_posts(test);
    pawl_savepoint savepoint;
    Sign sign;
    pawl_txn *txn = begin(test);
    assert_ok(pawl_txn_savepoint(txn, &savepoint));
    assert_ok(pawl_txn_set_text(txn, posts[0], "Sign.front", "undone"));
    assert_ok(PAWL_READ(txn, posts[0], Sign, &sign));
    assert_ok(pawl_txn_rollback_to(txn, savepoint));
    assert_ok(PAWL_WRITE(txn, posts[0], Sign, &sign));
    commit(txn);
    for (int commits_between = 0; commits_between <= 1; commits_between++) {
        txn = begin(test);
        assert_ok(pawl_txn_read(txn, posts[0], "Sticker", &sign, sizeof sign));
        assert_ok(pawl_txn_detach(txn, posts[0], "Sticker"));
        if (commits_between) {
            commit(txn);
            txn = begin(test);
        }
        assert_ok(pawl_txn_attach(txn, posts[0], "Sticker", &sign, sizeof sign));
        assert_text(txn, posts[0], "Sticker.front", "");
        assert_ok(pawl_txn_set_text(txn, posts[0], "Sticker.front", "north"));
        commit(txn);
    }
    assert_intact_to_the_end(test, memory);
}

static void assert_refused(pawl_status expected, pawl_status actual, const char *cause) {
    assert_status(expected, actual);
    assert_error_mentions(cause);
}

static void bad_contents_are_refused_with_their_cause(fixture *test) {
    const heap *memory = open_posts(test);
    const pawl_entity post = posts[0];
    const void *lent = NULL;
    pawl_accessor *signs = NULL;
    Sign *sign = NULL;
    pawl_txn *txn = begin(test);
    for (int is_staged = 0; is_staged <= 1; is_staged++) {
        assert_refused(PAWL_INVALID, pawl_txn_set_text(txn, post, "Sign.back", "\xc3"), "UTF-8");
        assert_refused(PAWL_INVALID, pawl_txn_append_text(txn, post, "Sign.back", "\xbc"), "UTF-8");
        assert_refused(PAWL_INVALID, pawl_txn_append(txn, post, "Sign.back", 1, "a\0b", 3), "zero");
        assert_refused(PAWL_INVALID, pawl_txn_patch(txn, post, "Sign.back", 1, 1, "u", 1), "cut");
        assert_refused(PAWL_INVALID, pawl_txn_patch(txn, post, "Sign.back", 1, 2, "ud", 2), "cut");
        assert_refused(PAWL_INVALID, pawl_txn_patch(txn, post, "Sign.back", 1, 3, "de", 2), "4");
        assert_refused(PAWL_INVALID, pawl_txn_patch(txn, post, "Sign.back", 1, SIZE_MAX, "d", 1),
                       "4");
        assert_text(txn, post, "Sign.back", "süd");
        assert_ok(pawl_txn_patch(txn, post, "Sign.back", 1, 1, "ue", 2));
        assert_ok(pawl_txn_patch(txn, post, "Sign.back", 1, 1, "ü", 2));
    }
    assert_refused(PAWL_INVALID, pawl_txn_set(txn, post, "Sign.front", 1, NULL, 1), "null");
    assert_refused(PAWL_INVALID, pawl_txn_append(txn, post, "Sign.lamps", 1, "\2", 1), "bool");
    assert_refused(PAWL_INVALID, PAWL_APPEND(txn, post, "Sign.labels", &(Label){"toolong"}, 1),
                   "labels.word");
    assert_refused(PAWL_INVALID, pawl_txn_get(txn, post, "Sign.labels", 4, &lent, NULL), "8 bytes");
    assert_refused(PAWL_INVALID, pawl_txn_get(txn, post, "Sign.front", 0, &lent, NULL), "not be 0");
    assert_refused(PAWL_INVALID, pawl_txn_set_text(txn, post, "Sign.lamps", "\1"), "not text");
    assert_refused(PAWL_INVALID, pawl_txn_set_text(txn, post, "Sign.x", "a"), "fixed size");
    assert_refused(PAWL_INVALID, pawl_txn_set_text(txn, post, "Sign", "a"), "no field");
    assert_refused(PAWL_INVALID, pawl_txn_set_text(txn, post, NULL, "a"), "no field");
    assert_refused(PAWL_INVALID,
                   PAWL_SPAWN(txn, "Post", NULL, PAWL_INITIAL_TEXT("Sign.back", NULL)), "null");
    assert_refused(PAWL_INVALID,
                   PAWL_SPAWN(txn, "Post", NULL, PAWL_INITIAL_TEXT("Sign.back", "a"),
                              PAWL_INITIAL_TEXT("Sign.back", "b")),
                   "twice");
    assert_refused(PAWL_INVALID, PAWL_SPAWN(txn, "Post", NULL, {"Sign.labels", "abc", 3}), "part");
    assert_ok(PAWL_ACCESSOR(txn, Sign, &signs));
    assert_refused(PAWL_INVALID, PAWL_GET_MUT(signs, post, &sign), "unbounded");
    commit(txn);
    txn = begin_with(test, (pawl_txn_options){.read_only = true});
    assert_refused(PAWL_MISUSE, pawl_txn_append_text(txn, post, "Sign.back", "a"), "read-only");
    roll_back(txn);
    assert_intact_to_the_end(test, memory);
}

static void an_indexed_text_has_at_most_the_bytes_of_a_key(fixture *test) {
    char text[PAWL_MAX_KEY_BYTES + 2] = "";
    pawl_entity found;
    const heap *memory = open_posts(test);
    memset(text, 'k', PAWL_MAX_KEY_BYTES + 1);
    pawl_txn *txn = begin(test);
    assert_refused(PAWL_LIMIT, pawl_txn_set_text(txn, posts[1], "Sign.key", text), "256");
    assert_ok(pawl_txn_set_text(txn, posts[1], "Sign.key", text + 2));
    assert_refused(PAWL_LIMIT, pawl_txn_append_text(txn, posts[1], "Sign.key", "kk"), "256");
    assert_ok(pawl_txn_append_text(txn, posts[1], "Sign.key", "k"));
    for (int is_committed = 0; is_committed <= 1; is_committed++) {
        assert_ok(pawl_txn_find(txn, "Sign.key", pawl_text(text + 1), &found));
        assert_int_equal(found.id, posts[1].id);
        assert_status(PAWL_NOT_FOUND, pawl_txn_find(txn, "Sign.key", pawl_text(text), &found));
        assert_status(PAWL_NOT_FOUND, pawl_txn_find(txn, "Sign.key", pawl_text(text + 2), &found));
        assert_int_equal(count_where(txn, "Sign.key", PAWL_LT, pawl_text(text)), 2);
        assert_int_equal(count_where(txn, "Sign.key", PAWL_GE, pawl_text(text)), 0);
        commit(txn);
        txn = begin(test);
    }
    roll_back(txn);
    assert_intact_to_the_end(test, memory);
}

static void contents_count_towards_the_limit_of_a_transaction(fixture *test) {
    static const Label labels[5000];
    test->options.transaction_limit_bytes = 100 << 10;
    const heap *memory = open_posts(test);
    pawl_savepoint savepoint;
    pawl_txn *txn = begin(test);
    assert_ok(pawl_txn_savepoint(txn, &savepoint));
    for (int i = 0; i < 5; i++) {
        assert_ok(PAWL_SET_LIST(txn, posts[0], "Sign.labels", labels, PAWL_COUNT(labels)));
        assert_ok(PAWL_SET_LIST(txn, posts[1], "Sign.labels", labels, PAWL_COUNT(labels)));
        assert_refused(PAWL_LIMIT,
                       PAWL_SPAWN(txn, "Post", NULL,
                                  PAWL_INITIAL_LIST("Sign.labels", labels, PAWL_COUNT(labels))),
                       "transaction_limit_bytes");
        assert_int_equal(count_of(txn, (pawl_query){0}), PAWL_COUNT(posts));
        assert_ok(pawl_txn_rollback_to(txn, savepoint));
    }
    commit(txn);
    assert_intact_to_the_end(test, memory);
}

static void a_change_of_contents_conflicts_with_their_readers(fixture *test) {
    open_posts(test);
    for (int way_of_reading = 0; way_of_reading < 4; way_of_reading++) {
        for (int changed = 0; changed < 2; changed++) {
            name_variant(test, "way %d, post %d", way_of_reading, changed);
            const char *text = NULL;
            pawl_txn *reader = begin(test);
            if (way_of_reading == 0) {
                assert_ok(pawl_txn_get_text(reader, posts[0], "Sign.front", &text));
            } else if (way_of_reading == 1) {
                assert_ok(pawl_txn_append_text(reader, posts[0], "Sign.back", "!"));
            } else if (way_of_reading == 2) {
                count_where(reader, "Sign.front", PAWL_EQ, pawl_text("north"));
            } else {
                assert_ok(pawl_txn_get_text(reader, posts[0], "Sticker.front", &text));
            }
            assert_ok(PAWL_SPAWN(reader, "Post", NULL, PAWL_INITIAL_TEXT("Sign.front", "new")));
            pawl_txn *writer = begin(test);
            assert_ok(pawl_txn_patch(writer, posts[changed], "Sign.front", 1, 0,
                                     &"abcd"[way_of_reading], 1));
            commit(writer);
            const bool conflicts = way_of_reading == 2 || (way_of_reading < 2 && changed == 0);
            assert_status(conflicts ? PAWL_CONFLICT : PAWL_OK, pawl_txn_commit(reader, NULL));
        }
    }
}

int main(void) {
    prefer_folders_in_memory();
    const struct CMUnitTest tests[] = {
        TEST_UNOPENED(a_forged_member_is_refused_or_ignored_by_every_write),
        TEST_UNOPENED(a_member_from_before_a_rollback_or_a_detach_brings_nothing_back),
        TEST_UNOPENED(bad_contents_are_refused_with_their_cause),
        TEST_UNOPENED(an_indexed_text_has_at_most_the_bytes_of_a_key),
        TEST_UNOPENED(contents_count_towards_the_limit_of_a_transaction),
        TEST_UNOPENED(a_change_of_contents_conflicts_with_their_readers),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
