/* Singletons in every storage mode, and the declarations of components that are refused. */
#include "support/ticks.h"

#include <pawl/admin.h>

#include <string.h>

PAWL_DEFINE(Amount, (int64_t, amount));
PAWL_DEFINE(Rules, (int64_t, amount, PAWL_INDEXED), (pawl_string, greeting));

static const char *const singletons[] = {"Clock", "Treasury", "Weather", "Scratch"};

static void open_world(fixture *test) {
    static const Amount seven = {7};
    static const Rules rules = {7};
    static const pawl_component components[] = {
        PAWL_DEFINED(Amount),
        PAWL_TAG("Marked"),
        PAWL_DEFINED(Rules, .singleton = true, .default_value = &rules),
        {"Clock", Amount_fields, 1, 8, PAWL_VERSIONED, .singleton = true, .default_value = &seven},
        {"Treasury", Amount_fields, 1, 8, PAWL_COMMIT_ONLY, .singleton = true,
         .default_value = &seven},
        {"Weather", Amount_fields, 1, 8, PAWL_SINGLE_VERSION, .singleton = true,
         .default_value = &seven},
        {"Scratch", Amount_fields, 1, 8, PAWL_TRANSIENT, .singleton = true}};
    static const pawl_archetype archetypes[] = {PAWL_ARCHETYPE("Thing", "Amount")};
    test->options =
        (pawl_options){PAWL_SCHEMA(components, archetypes), .log_segment_bytes = SEGMENT_BYTES};
    open_db(test);
}

static pawl_status raise_by_accessor(pawl_context *context) {
    pawl_accessor *accessor = NULL;
    int64_t *amount = NULL;
    PAWL_TRY(pawl_accessor_open(pawl_context_txn(context), context->user, 8, &accessor));
    PAWL_TRY(PAWL_GET_MUT(accessor, PAWL_SINGLETON, &amount));
    *amount += 100;
    return PAWL_OK;
}

static pawl_status note_newness(pawl_context *context, bool world_is_new) {
    *(bool *)context->user = world_is_new;
    return PAWL_OK;
}

static void a_singleton_starts_at_its_default_and_is_kept_as_any_value(fixture *test) {
    for (size_t i = 0; i < PAWL_COUNT(singletons); i++) {
        const char *name = singletons[i];
        const bool is_stored = strcmp(name, "Scratch") != 0;
        const int64_t first = is_stored ? 7 : 0;
        bool is_new = false;
        name_variant(test, "%s", name);
        open_world(test);
        reopen_db(test);
        assert_int_equal(stored_amount(test, PAWL_SINGLETON, name), first);
        const uint64_t hash = hash_of(test);
        start_runtime(test, (pawl_runtime_options){&is_new, .on_first_tick = note_newness});
        add_system(test, (pawl_system){"column", (void *)name, .each = raise_each, .parallel = true,
                                       .query = &(pawl_query){.writes = name}});
        add_system(test, (pawl_system){"lent", (void *)name, raise_by_accessor, .writes = name});
        step(test, 2, 1);
        assert_true(is_new);
        assert_int_equal(stored_amount(test, PAWL_SINGLETON, name), first + 202);
        assert_int_equal(hash_of(test) != hash, is_stored);
        store_amount(test, PAWL_SINGLETON, name, 5);
        reopen_db(test);
        assert_int_equal(stored_amount(test, PAWL_SINGLETON, name), is_stored ? 5 : 0);
        close_db(test);
        assert_ok(pawl_check(test->path.text, NULL, NULL));
        erase_db(test);
    }
}

static void a_read_of_a_singleton_conflicts_with_a_write(fixture *test) {
    open_world(test);
    for (size_t i = 0; i < 3; i++) {
        pawl_txn *reader = begin(test);
        assert_int_equal(amount_of(reader, PAWL_SINGLETON, singletons[i]), 7);
        assert_ok(pawl_txn_spawn(reader, "Thing", NULL, 0, 1, NULL));
        store_amount(test, PAWL_SINGLETON, singletons[i], 8);
        assert_status(PAWL_CONFLICT, pawl_txn_commit(reader, NULL));
    }
}

static pawl_status queue_singleton(pawl_context *context) {
    EXPECT(pawl_commands_spawn(pawl_context_commands(context), "Rules", NULL, 0).id == 0);
    EXPECT(!pawl_commands_destroy(pawl_context_commands(context), *(pawl_entity *)context->user));
    return PAWL_OK;
}

static void a_singleton_is_always_there_and_only_found_by_name(fixture *test) {
    pawl_entity holder;
    pawl_entity found;
    bool has = false;
    open_world(test);
    pawl_txn *txn = begin(test);
    assert_ok(pawl_txn_spawn(txn, "Thing", NULL, 0, 1, NULL));
    assert_int_equal(count_of(txn, (pawl_query){0}), 1);
    assert_int_equal(count_of(txn, (pawl_query){.without = "Amount", .optional = "Rules"}), 1);
    assert_status(PAWL_INVALID,
                  pawl_query_count(txn, &(pawl_query){.reads = "Rules, Clock"}, &(uint64_t){0}));
    assert_int_equal(count_of(txn, (pawl_query){.archetype = "Rules"}), 1);
    assert_int_equal(count_where(txn, "Rules.amount", PAWL_EQ, pawl_int(7)), 1);
    assert_int_equal(collect(txn, (pawl_query){.reads = "Rules"}, &holder, 1), 1);
    assert_ok(pawl_txn_find(txn, "Rules.amount", pawl_int(7), &found));
    assert_int_equal(found.id, holder.id);
    assert_ok(pawl_txn_has(txn, PAWL_SINGLETON, "Rules", &has));
    assert_true(has);

    /* Its members are the same through its id and through the null entity. */
    Rules rules;
    assert_ok(pawl_txn_set_text(txn, holder, "Rules.greeting", "hello"));
    assert_ok(PAWL_READ(txn, holder, Rules, &rules));
    assert_ok(PAWL_WRITE(txn, PAWL_SINGLETON, Rules, &rules));

    assert_status(PAWL_INVALID,
                  pawl_query_count(txn, &(pawl_query){.reads = "Amount, Rules"}, &(uint64_t){0}));
    assert_error_mentions("PAWL_SINGLETON");
    assert_status(PAWL_INVALID, pawl_txn_destroy(txn, holder));
    assert_error_mentions("singleton");
    assert_status(PAWL_INVALID, pawl_txn_disable(txn, PAWL_SINGLETON, "Rules"));
    assert_status(PAWL_INVALID, pawl_txn_spawn(txn, "Rules", NULL, 0, 1, NULL));
    assert_status(PAWL_INVALID, PAWL_ATTACH_TAG(txn, holder, "Marked"));
    assert_status(PAWL_INVALID, PAWL_SPAWN(txn, "Thing", NULL, PAWL_INITIAL(Rules, &(Rules){0})));
    assert_status(PAWL_NOT_FOUND, PAWL_READ(txn, PAWL_SINGLETON, Amount, &(Amount){0}));
    commit(txn);
    add_system(test, (pawl_system){"queue", &holder, queue_singleton});
    step(test, 1, 1);
    assert_true(is_alive(test, holder));
}

PAWL_DEFINE(Pair, (int64_t, a), (pawl_entity, b));
PAWL_DEFINE(Owned, (pawl_entity, owner, PAWL_CASCADE));
PAWL_DEFINE(Wide, PAWL_ARRAY(char, a, 250), (int16_t, b));
PAWL_DEFINE(Texts, PAWL_ARRAY(pawl_string, a, 2));
PAWL_DEFINE(Nested, PAWL_LIST(Rules, a));
PAWL_DEFINE(Listed, PAWL_LIST(int32_t, a), (int64_t, b));
PAWL_DEFINE(Loud, (int64_t, a, PAWL_CASELESS));

static void a_bad_declaration_is_refused_with_its_cause(fixture *test) {
    const struct {
        pawl_component component;
        const char *cause;
        pawl_status status;
    } cases[] = {
        {PAWL_DEFINED(Pair, .singleton = true, .attachable = true), "singleton", PAWL_INVALID},
        {{"Lone", .singleton = true}, "tag", PAWL_INVALID},
        {PAWL_DEFINED(Owned, .singleton = true), "cascading", PAWL_INVALID},
        {PAWL_DEFINED(Pair, .default_value = &(Pair){0}), "default", PAWL_INVALID},
        {PAWL_DEFINED(Rules, .singleton = true, .default_value = &(Rules){.greeting.length = 1}),
         "zeroes", PAWL_INVALID},
        {{"Thing", Amount_fields, 1, 8, .singleton = true}, "singleton", PAWL_INVALID},
        {PAWL_DEFINED(Pair, .attaches_to = "Thing"), "attachable", PAWL_INVALID},
        {PAWL_DEFINED(Pair, .attachable = true, .attaches_to = "Other"), "Other", PAWL_INVALID},
        {PAWL_DEFINED(Pair, .attachable = true, .attaches_to = ""), "no archetype", PAWL_INVALID},
        {PAWL_DEFINED(Rules, .storage = PAWL_SINGLE_VERSION), "PAWL_VERSIONED", PAWL_INVALID},
        {PAWL_DEFINED(Texts), "one pawl_string", PAWL_INVALID},
        {PAWL_DEFINED(Nested), "in an array or a list", PAWL_INVALID},
        {PAWL_DEFINED(Loud), "only text", PAWL_INVALID},
        {PAWL_DEFINED(Pair, PAWL_INDEXES({"a"})), "two fields", PAWL_INVALID},
        {PAWL_DEFINED(Pair, PAWL_INDEXES({NULL})), "two fields", PAWL_INVALID},
        {PAWL_DEFINED(Pair, PAWL_INDEXES({"a, a"})), "twice", PAWL_INVALID},
        {PAWL_DEFINED(Pair, PAWL_INDEXES({"a, c"})), "\"c\"", PAWL_INVALID},
        {PAWL_DEFINED(Pair, PAWL_INDEXES({"a, b"}, {"a,b", true})), "twice", PAWL_INVALID},
        {PAWL_DEFINED(Pair, .storage = PAWL_COMMIT_ONLY, PAWL_INDEXES({"a, b", true})),
         "PAWL_VERSIONED", PAWL_INVALID},
        {PAWL_DEFINED(Listed, PAWL_INDEXES({"a, b"})), "can be indexed", PAWL_INVALID},
        {PAWL_DEFINED(Wide, PAWL_INDEXES({"a, b"})), "256", PAWL_LIMIT}};
    static const pawl_archetype archetypes[] = {PAWL_ARCHETYPE("Thing", "Amount")};
    for (size_t i = 0; i < PAWL_COUNT(cases); i++) {
        const pawl_component components[] = {PAWL_DEFINED(Amount), cases[i].component};
        name_variant(test, "case %zu", i);
        test->options = (pawl_options){PAWL_SCHEMA(components, archetypes)};
        assert_status(cases[i].status, try_open_db(test));
        assert_error_mentions(cases[i].cause);
        assert_error_mentions(cases[i].component.name);
    }
    const pawl_component listed[] = {PAWL_DEFINED(Amount, .attachable = true)};
    test->options = (pawl_options){PAWL_SCHEMA(listed, archetypes)};
    assert_status(PAWL_INVALID, try_open_db(test));
    assert_error_mentions("belongs to none");
}

int main(void) {
    prefer_folders_in_memory();
    const struct CMUnitTest tests[] = {
        TEST_UNOPENED(a_singleton_starts_at_its_default_and_is_kept_as_any_value),
        TEST_UNOPENED(a_read_of_a_singleton_conflicts_with_a_write),
        TEST_UNOPENED(a_singleton_is_always_there_and_only_found_by_name),
        TEST_UNOPENED(a_bad_declaration_is_refused_with_its_cause),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
