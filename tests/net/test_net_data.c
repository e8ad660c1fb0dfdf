/* Views of unbounded values, orders and followed links: what they send, and their limits. */
#include "net/inn.h"

#include <stdlib.h>
#include <string.h>

enum { FRAME_HEAD_BYTES = PAWL_MESSAGE_HEADER_BYTES + 33, SMALL_FRAME_BYTES = 200 };

static patron ann;

static void serve(fixture *test, pawl_view view, pawl_entity entity) {
    patron_join(&ann,
                open_inn_hub(test, (pawl_hub_options){.views = &view, .view_count = 1}, &ann, 1),
                PAWL_PLAYER, entity);
}

/* Returns the bytes that the client gets. */
static size_t play_tick(const fixture *test) {
    step(test, 1, 1000);
    return patron_receive(&ann);
}

static pawl_entity add_hero(const fixture *test, int32_t points) {
    pawl_txn *txn = begin(test);
    pawl_entity hero;
    assert_ok(PAWL_SPAWN(txn, "Hero", &hero, PAWL_INITIAL(Score, &(Score){.points = points}),
                         PAWL_INITIAL_TEXT("Mail.body", "hi")));
    commit(txn);
    return hero;
}

static pawl_entity add_bag(const fixture *test, pawl_entity holder) {
    pawl_txn *txn = begin(test);
    pawl_entity bag;
    assert_ok(PAWL_SPAWN(txn, "Bag", &bag, PAWL_INITIAL(Item, &(Item){.holder = holder})));
    commit(txn);
    return bag;
}

static void hand_to(const fixture *test, pawl_entity bag, pawl_entity holder) {
    pawl_txn *txn = begin(test);
    assert_ok(PAWL_WRITE(txn, bag, Item, &(Item){.holder = holder}));
    commit(txn);
}

static const pawl_field *field_named(const pawl_shape *shape, const char *name) {
    size_t i = 0;
    while (i + 1 < shape->field_count && strcmp(shape->fields[i].name, name) != 0) {
        i++;
    }
    assert_string_equal(shape->fields[i].name, name);
    return &shape->fields[i];
}

static void a_client_is_told_of_structs_enums_lists_and_tags(fixture *test) {
    open_inn(test);
    const pawl_entity hero = add_hero(test, 0);
    serve(test, (pawl_view){"v", .components = "Mail, Place, Stunned"}, hero);
    play_tick(test);
    const pawl_mirrored *seen = pawl_mirror_find(ann.mirror, "v", hero);
    const pawl_field *field = NULL;
    assert_null(pawl_mirrored_field(seen, "Place.at.y", &field));
    assert_true(field->type == PAWL_F32 && field->offset == 4);
    assert_non_null(pawl_mirrored_field(seen, "Mail.path", &field));
    assert_true(field->type == PAWL_STRUCT && field->flags == PAWL_UNBOUNDED &&
                field->shape->size == sizeof(Step));
    assert_int_equal(field_named(field->shape, "to.y")->offset, offsetof(Step, to.y));
    const pawl_shape *rarity = field_named(field->shape, "ground")->shape;
    assert_true(rarity->value_count == 4 && rarity->values[1].value == CURSED);
    assert_string_equal(rarity->values[1].name, "CURSED");
    assert_true(seen->view->components[2]->size == 0 &&
                seen->view->components[2]->field_count == 0);

    size_t count = 1;
    assert_string_equal(PAWL_MIRRORED_TEXT(seen, "Mail.body"), "hi");
    assert_true(PAWL_MIRRORED_LIST(seen, "Mail.path", Step, &count) != NULL && count == 0);
    assert_null(PAWL_MIRRORED_LIST(seen, "Mail.path", Vec2, &count));
    assert_non_null(strstr(pawl_client_last_error(), "elements of 8 bytes"));
    assert_null(PAWL_MIRRORED_TEXT(seen, "Mail.stamp"));
    assert_null(PAWL_MIRRORED_TEXT(seen, "Mail"));
    assert_null(PAWL_MIRRORED_TEXT(NULL, "Mail.body"));
    assert_true(pawl_mirrored_has(seen, "Mail") && !pawl_mirrored_has(seen, "Stunned"));
    patron_leave(&ann);
}

static void a_frame_has_contents_and_no_handle_or_padding(fixture *test) {
    open_inn(test);
    const pawl_entity hero = add_hero(test, 0);
    Step way;
    Mail mail;
    make_step(&way, 2);
    memset(&mail, POISON, sizeof mail);
    mail.body = (pawl_string){0};
    mail.blob = (pawl_bytes){0};
    mail.path = mail.gifts = (pawl_list){0};
    mail.stamp = 5;
    pawl_txn *txn = begin(test);
    assert_ok(PAWL_WRITE(txn, hero, Mail, &mail));
    assert_ok(PAWL_APPEND(txn, hero, "Mail.path", &way, 1));
    commit(txn);
    serve(test, (pawl_view){"v", .components = "Mail"}, hero);
    play_tick(test);

    /* The fields are described in the order of their names: blob, body, gifts and path. */
    message expected = {0};
    memset(&mail, 0, sizeof mail);
    mail.body.length = 2;
    mail.path.count = 1;
    mail.stamp = 5;
    make_clean_step(&way, 2);
    add_number(&expected, 0, 4);
    add_bytes(&expected, &mail, sizeof mail);
    add_bytes(&expected, (uint64_t[2]){0}, 16);
    add_bytes(&expected, "hi", 2);
    add_bytes(&expected, (uint64_t[2]){0}, 16);
    add_bytes(&expected, &way, sizeof way);
    enum { VALUES_OFFSET = FRAME_HEAD_BYTES + 3 + 15 };
    assert_int_equal(ann.taken_bytes, VALUES_OFFSET + expected.size - 4);
    assert_memory_equal(ann.taken + VALUES_OFFSET, expected.bytes + 4, expected.size - 4);
    patron_leave(&ann);
}

static void set_blob(const fixture *test, pawl_entity hero, const uint8_t *bytes, size_t size) {
    pawl_txn *txn = begin(test);
    assert_ok(pawl_txn_set(txn, hero, "Mail.blob", 1, bytes, size));
    commit(txn);
}

static void assert_blob(pawl_entity hero, const uint8_t *bytes, size_t size) {
    size_t count = 0;
    const uint8_t *blob =
        PAWL_MIRRORED_LIST(pawl_mirror_find(ann.mirror, "v", hero), "Mail.blob", uint8_t, &count);
    assert_true(blob != NULL && count == size && memcmp(blob, bytes, size) == 0);
}

static void the_largest_value_arrives_and_then_only_its_changes(fixture *test) {
    enum { SIZE = WORKLOAD(PAWL_MAX_VALUE_BYTES, 8) };
    open_inn(test);
    const pawl_entity hero = add_hero(test, 0);
    serve(test, (pawl_view){"v", .components = "Mail, Score"}, hero);
    uint8_t *bytes = memset(malloc(SIZE), 7, SIZE);
    /* It lies behind one frame and before another, and is larger than the queue. */
    step(test, 1, 1000);
    set_blob(test, hero, bytes, SIZE - 3);
    step(test, 2, 1000);
    assert_true(patron_receive(&ann) > SIZE - 3 && ann.state->frames == 3);
    assert_blob(hero, bytes, SIZE - 3);

    pawl_txn *txn = begin(test);
    bytes[10] = bytes[SIZE / 2] = bytes[SIZE - 1] = 9;
    assert_ok(PAWL_PATCH(txn, hero, "Mail.blob", 10, &bytes[10], 1));
    assert_ok(PAWL_PATCH(txn, hero, "Mail.blob", SIZE / 2, &bytes[10], 1));
    assert_ok(PAWL_APPEND(txn, hero, "Mail.blob", &bytes[SIZE - 3], 3));
    commit(txn);
    assert_true(play_tick(test) < SMALL_FRAME_BYTES);
    assert_blob(hero, bytes, SIZE);

    /* A patch alone leaves the struct as it was, and is still an update. */
    txn = begin(test);
    bytes[77] = 1;
    assert_ok(PAWL_PATCH(txn, hero, "Mail.blob", 77, &bytes[77], 1));
    commit(txn);
    assert_true(play_tick(test) < SMALL_FRAME_BYTES);
    assert_int_equal(pawl_mirror_update(ann.mirror, 0)->components, 1);
    assert_blob(hero, bytes, SIZE);

    set_blob(test, hero, bytes, SIZE);
    assert_int_equal(play_tick(test), FRAME_HEAD_BYTES);
    set_blob(test, hero, bytes, 100);
    assert_true(play_tick(test) < SMALL_FRAME_BYTES);
    assert_blob(hero, bytes, 100);
    assert_int_equal(ann.state->resyncs, 0);
    free(bytes);
    patron_leave(&ann);
}

static void changes_too_large_for_a_frame_come_as_a_resync(fixture *test) {
    enum { COUNT = 33, SIZE = PAWL_MAX_MESSAGE_BYTES / 32 };
    if (UNDER_THREAD_SANITIZER) {
        skip_test(test);
    }
    open_inn(test);
    serve(test, (pawl_view){"v", .components = "Mail"}, (pawl_entity){0});
    play_tick(test);
    uint8_t *bytes = memset(malloc(SIZE), 7, SIZE);
    pawl_entity heroes[COUNT];
    for (size_t i = 0; i < COUNT; i++) {
        set_blob(test, heroes[i] = add_hero(test, 0), bytes, SIZE);
    }
    for (size_t tick = 0; tick < COUNT + 2; tick++) {
        play_tick(test);
    }
    assert_true(ann.state->resyncs == 1 && !ann.state->is_partial);
    for (size_t i = 0; i < COUNT; i++) {
        assert_blob(heroes[i], bytes, SIZE);
    }
    free(bytes);
    patron_leave(&ann);
}

static void a_large_value_that_many_see_reaches_them_in_turns(fixture *test) {
    enum { CROWD = 24, SIZE = 1 << 20, MEMORY_BYTES = 16 * SIZE };
    static patron crowd[CROWD];
    const pawl_view view = {"v", .components = "Mail"};
    open_inn(test);
    const pawl_entity hero = add_hero(test, 0);
    pawl_hub *hub = open_inn_hub(test,
                                 (pawl_hub_options){.views = &view,
                                                    .view_count = 1,
                                                    .memory_bytes = MEMORY_BYTES,
                                                    .max_clients_per_account = CROWD},
                                 crowd, CROWD);
    for (size_t i = 0; i < CROWD; i++) {
        patron_join(&crowd[i], hub, PAWL_PLAYER, hero);
    }
    uint8_t *bytes = memset(malloc(SIZE), 7, SIZE);
    for (size_t tick = 0; tick < CROWD; tick++) {
        if (tick == 1) {
            set_blob(test, hero, bytes, SIZE);
        }
        step(test, 1, 1000);
        size_t sent = 0;
        for (size_t i = 0; i < CROWD; i++) {
            sent += patron_receive(&crowd[i]);
        }
        assert_true(sent <= MEMORY_BYTES / 2);
    }
    assert_true(crowd[0].state->resyncs == 0 && crowd[CROWD - 1].state->resyncs == 1);
    for (size_t i = 0; i < CROWD; i++) {
        ann = crowd[i];
        assert_blob(hero, bytes, SIZE);
        patron_leave(&crowd[i]);
    }
    free(bytes);
}

static void set_points(const fixture *test, pawl_entity hero, int32_t points) {
    pawl_txn *txn = begin(test);
    assert_ok(PAWL_WRITE(txn, hero, Score, &(Score){.points = points}));
    commit(txn);
}

static void assert_top(pawl_entity first, pawl_entity second) {
    assert_int_equal(pawl_mirror_count(ann.mirror, "v"), 2);
    assert_int_equal(pawl_mirror_at(ann.mirror, "v", 0)->entity.id, first.id);
    assert_int_equal(pawl_mirror_at(ann.mirror, "v", 1)->entity.id, second.id);
}

static void an_order_by_a_hidden_field_tells_only_the_order(fixture *test) {
    open_inn(test);
    const pawl_entity heroes[] = {add_hero(test, 10), add_hero(test, 20), add_hero(test, 30)};
    serve(test,
          (pawl_view){"v", &(pawl_query){.order_by = "-Score.points", .limit = 2},
                      .components = "Mail"},
          heroes[0]);
    play_tick(test);
    assert_top(heroes[2], heroes[1]);
    set_points(test, heroes[0], 15);
    set_points(test, heroes[1], 16);
    assert_int_equal(play_tick(test), FRAME_HEAD_BYTES);
    set_points(test, heroes[1], 40);
    play_tick(test);
    assert_top(heroes[1], heroes[2]);
    assert_null(pawl_mirror_update(ann.mirror, 0));
    remove_entity(test, heroes[1]);
    play_tick(test);
    assert_top(heroes[2], heroes[0]);
    patron_leave(&ann);
}

static const pawl_view bags = {"v", .owner_components = "Item", .owner = "Item.holder",
                               .owner_depth = PAWL_MAX_OWNER_DEPTH};

static void ownership_ends_at_its_depth_and_in_a_cycle(fixture *test) {
    open_inn(test);
    pawl_entity chain[PAWL_MAX_OWNER_DEPTH + 2] = {add_hero(test, 0)};
    for (size_t i = 1; i < PAWL_COUNT(chain); i++) {
        chain[i] = add_bag(test, chain[i - 1]);
    }
    serve(test, bags, chain[0]);
    play_tick(test);
    assert_int_equal(pawl_mirror_count(ann.mirror, "v"), PAWL_MAX_OWNER_DEPTH);
    assert_null(pawl_mirror_find(ann.mirror, "v", chain[0]));
    assert_null(pawl_mirror_find(ann.mirror, "v", chain[PAWL_MAX_OWNER_DEPTH + 1]));
    hand_to(test, chain[3], chain[1]);
    play_tick(test);
    assert_int_equal(pawl_mirror_count(ann.mirror, "v"), PAWL_COUNT(chain) - 1);
    hand_to(test, chain[3], chain[5]);
    play_tick(test);
    assert_int_equal(pawl_mirror_count(ann.mirror, "v"), 2);
    const pawl_entity no_owners[] = {chain[4], {UINT64_MAX}};
    for (size_t i = 0; i < PAWL_COUNT(no_owners); i++) {
        ann.entity = no_owners[i];
        play_tick(test);
        assert_int_equal(pawl_mirror_count(ann.mirror, "v"), 0);
    }
    patron_leave(&ann);
}

static void a_bag_that_dies_among_too_many_to_list_is_noticed(fixture *test) {
    enum { CROWD = 66000 };
    open_inn(test);
    const pawl_entity hero = add_hero(test, 0);
    const pawl_entity bag = add_bag(test, hero);
    const pawl_entity item = add_bag(test, bag);
    pawl_entity *crowd = malloc((CROWD + 1) * sizeof *crowd);
    pawl_txn *txn = begin(test);
    assert_ok(pawl_txn_spawn(txn, "Bag", NULL, 0, CROWD, crowd));
    commit(txn);
    serve(test, bags, hero);
    play_tick(test);
    assert_non_null(pawl_mirror_find(ann.mirror, "v", item));
    crowd[CROWD] = bag;
    remove_entities(test, crowd, CROWD + 1);
    play_tick(test);
    assert_int_equal(pawl_mirror_count(ann.mirror, "v"), 0);
    free(crowd);
    patron_leave(&ann);
}

static void views_that_cannot_work_are_refused(fixture *test) {
    const pawl_query top = {.order_by = "Score.points", .limit = 1};
    const struct {
        pawl_view view;
        pawl_status status;
        const char *cause;
    } cases[] = {
        {{"v", &top, .radius = 1, .components = "Score"}, PAWL_INVALID, "an order or a radius"},
        {{"v", &(pawl_query){.order_by = "Score.points", .limit = PAWL_MAX_VIEW_LIMIT + 1},
          .components = "Score"},
         PAWL_LIMIT,
         "1024"},
        {{"v", &(pawl_query){.order_by = "Mail.body", .limit = 1}, .components = "Score"},
         PAWL_INVALID,
         "needs an index"},
        {{"v", &(pawl_query){.area = PAWL_IN_REALM, .nearest_first = true}, .components = "Score"},
         PAWL_INVALID,
         "nearest_first"},
        {{"v", &top, .components = "Score, Rules"}, PAWL_INVALID, "singleton \"Rules\""},
        {{"v", .radius = 1, .components = "Rules"}, PAWL_INVALID, "singleton \"Rules\""},
        {{"v", .components = "Item", .owner_depth = 2}, PAWL_INVALID, "needs an `owner`"},
        {{"v", .components = "Item", .owner = "Mail.gifts"}, PAWL_INVALID, "not one link"},
        {{"v", .components = "Item", .owner = "Item.holder",
          .owner_depth = PAWL_MAX_OWNER_DEPTH + 1},
         PAWL_LIMIT,
         "16"}};
    open_inn(test);
    start_runtime(test, (pawl_runtime_options){0});
    for (size_t i = 0; i < PAWL_COUNT(cases); i++) {
        pawl_hub *hub = NULL;
        assert_status(cases[i].status,
                      pawl_runtime_open_hub(
                          test->runtime,
                          &(pawl_hub_options){.views = &cases[i].view, .view_count = 1}, &hub));
        assert_error_mentions(cases[i].cause);
    }
}

PAWL_DEFINE(Loose, (pawl_entity, to));

static void links_without_an_index_are_not_followed(fixture *test) {
    static const pawl_component loose = PAWL_DEFINED(Loose);
    static const pawl_archetype knot = PAWL_ARCHETYPE("Knot", "Loose");
    const pawl_view view = {"v", .owner_components = "Loose", .owner = "Loose.to",
                            .owner_depth = 2};
    test->options.components = &loose;
    test->options.archetypes = &knot;
    test->options.component_count = test->options.archetype_count = 1;
    open_db(test);
    start_runtime(test, (pawl_runtime_options){0});
    pawl_hub *hub = NULL;
    assert_status(PAWL_INVALID,
                  pawl_runtime_open_hub(
                      test->runtime, &(pawl_hub_options){.views = &view, .view_count = 1}, &hub));
    assert_error_mentions("needs an index");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST_UNOPENED(a_client_is_told_of_structs_enums_lists_and_tags),
        TEST_UNOPENED(a_frame_has_contents_and_no_handle_or_padding),
        TEST_UNOPENED(the_largest_value_arrives_and_then_only_its_changes),
        TEST_UNOPENED(changes_too_large_for_a_frame_come_as_a_resync),
        TEST_UNOPENED(a_large_value_that_many_see_reaches_them_in_turns),
        TEST_UNOPENED(an_order_by_a_hidden_field_tells_only_the_order),
        TEST_UNOPENED(ownership_ends_at_its_depth_and_in_a_cycle),
        TEST_UNOPENED(a_bag_that_dies_among_too_many_to_list_is_noticed),
        TEST_UNOPENED(views_that_cannot_work_are_refused),
        TEST_UNOPENED(links_without_an_index_are_not_followed)};
    prefer_folders_in_memory();
    return cmocka_run_group_tests(tests, NULL, NULL);
}
