/* Whatever happens to a world with every kind of data, each mirror equals a scan of it. */
#include "net/inn.h"

#include <stdio.h>
#include <string.h>

enum { HEROES = 4, SLOTS = 40, PATRONS = 5, MOST_ELEMENTS = 400, RADIUS = 4 };

static const pawl_filter second_season = {"Score.season", PAWL_EQ, {PAWL_SCALAR_INT, {.i = 1}}};
static const pawl_view views[] = {
    {"all", .components = "Place, Burning, Stunned, Rules, Glow", .owner_components = "Mail, Item",
     .owner = "Item.holder", .owner_depth = 2},
    {"near", .radius = RADIUS, .components = "Mail, Stunned", .owner_components = "Burning",
     .owner = "Item.holder", .owner_depth = 3},
    {"fire", &(pawl_query){.with = "Burning", .without = "Stunned"},
     .components = "Burning, Score"},
    {"maybe", &(pawl_query){.reads = "Score", .optional = "Burning, Item"},
     .components = "Burning, Item"},
    {"rules", .components = "Rules"},
    {"held", .owner_components = "Item, Mail", .owner = "Item.holder"},
    {"bags", .owner_components = "Item, Mail, Stunned", .owner = "Item.holder", .owner_depth = 3},
    {"things", &(pawl_query){.archetype = "Thing"}, .owner_components = "Score",
     .owner = "Item.holder", .owner_depth = PAWL_MAX_OWNER_DEPTH},
    {"pets", .owner_components = "Leash, Score", .owner = "Leash.to", .owner_depth = 2},
    {"top",
     &(pawl_query){
         .filters = &second_season, .filter_count = 1, .order_by = "-Score.points", .limit = 4},
     .components = "Score"},
    {"roll",
     &(pawl_query){
         .order_by = "-Score.season, Score.name, -Score.points", .descending = true, .limit = 9},
     .components = "Place", .owner_components = "Mail"},
    {"hottest", &(pawl_query){.order_by = "Burning.heat, Place.at.x", .limit = 3},
     .components = "Burning"},
    {"best", &(pawl_query){.order_by = "-Score.points", .limit = 2},
     .owner_components = "Score, Mail", .owner = "Item.holder", .owner_depth = 3}};

static struct {
    fixture *test;
    pawl_entity slots[SLOTS]; /* the first are heroes; some may be dead */
    patron patrons[PATRONS];
    uint64_t seen[PAWL_COUNT(views)];
    uint64_t deep_items; /* seen by an owner whom their own link does not name */
    uint64_t partial_frames;
    uint64_t resyncs;
} inn;

static uint32_t below(size_t bound) {
    return dice_below(&inn.test->random, bound);
}

/* ---- Changing the world. A change to what is dead, absent or disabled simply fails. ---- */

static pawl_status tolerate(pawl_status status) {
    return status == PAWL_NOT_FOUND || status == PAWL_DISABLED || status == PAWL_INVALID ? PAWL_OK
                                                                                         : status;
}

static pawl_entity any_holder(void) {
    return below(12) == 0 ? (pawl_entity){0} : inn.slots[below(below(3) == 0 ? HEROES : SLOTS)];
}

static void make_item(Item *made) {
    memset(made, POISON, sizeof *made);
    made->holder = any_holder();
    made->rarity = RARE;
    make_step(&made->ways[0], below(1000));
    make_step(&made->ways[1], below(1000));
}

static Place any_place(void) {
    return (Place){{(float)below(12), (float)below(12)}};
}

static pawl_status respawn(pawl_txn *txn, size_t slot) {
    Item item;
    make_item(&item);
    const Place place = any_place();
    const Score score = {(int32_t)below(2), (int32_t)below(8), {0}};
    const pawl_initial values[] = {PAWL_INITIAL(Place, &place), PAWL_INITIAL(Score, &score),
                                   PAWL_INITIAL_TEXT("Mail.body", "hi"), PAWL_INITIAL(Item, &item),
                                   PAWL_INITIAL_TEXT("Burning.cause", "birth")};
    PAWL_TRY(tolerate(pawl_txn_destroy(txn, inn.slots[slot])));
    if (slot < HEROES) {
        return pawl_txn_spawn(txn, "Hero", values, 3, 1, &inn.slots[slot]);
    }
    return slot % 3 == 0 ? pawl_txn_spawn(txn, "Bag", values + 3, 1, 1, &inn.slots[slot])
                         : pawl_txn_spawn(txn, "Thing", values, 4 + below(2), 1, &inn.slots[slot]);
}

static pawl_status change_contents(pawl_txn *txn, pawl_entity entity) {
    static const struct {
        const char *name;
        size_t size;
    } fields[] = {{"Mail.body", 1},
                  {"Mail.blob", 1},
                  {"Mail.path", sizeof(Step)},
                  {"Mail.gifts", sizeof(pawl_entity)},
                  {"Burning.cause", 1}};
    static Step fresh[MOST_ELEMENTS];
    const size_t choice = below(PAWL_COUNT(fields));
    const char *name = fields[choice].name;
    const size_t size = fields[choice].size;
    const size_t count = below(below(8) == 0 ? MOST_ELEMENTS : 6);
    for (size_t i = 0; i < count; i++) {
        if (size == sizeof(Step)) {
            make_step(&fresh[i], below(4));
        } else {
            memset((char *)fresh + i * size, 'a' + (below(8) == 0), size);
        }
    }
    const void *old = NULL;
    size_t old_count = 0;
    PAWL_TRY(pawl_txn_get(txn, entity, name, size, &old, &old_count));
    switch (below(5)) {
    case 0:
        return pawl_txn_set(txn, entity, name, size, fresh, count);
    case 1:
        return pawl_txn_set(txn, entity, name, size, old, below(old_count + 1));
    case 2:
        return pawl_txn_append(txn, entity, name, size, fresh, count);
    default:
        return pawl_txn_patch(txn, entity, name, size, below(old_count + 1), fresh, count);
    }
}

static pawl_status change_something(pawl_txn *txn) {
    static const char *const attachables[] = {"Burning", "Stunned", "Leash", "Glow"};
    static const char *const components[] = {"Burning", "Stunned", "Leash", "Item",
                                             "Score",   "Mail",    "Place"};
    static const char *const names[] = {"", "ann", "ANN", "Bob", "\xc3\x84sa", "a\xcc\x88sa"};
    const size_t slot = below(SLOTS);
    const pawl_entity entity = inn.slots[slot];
    const Place place = any_place();
    Item item;
    make_item(&item);
    switch (below(24)) {
    case 0:
    case 1:
        return slot < HEROES && below(4) > 0 ? PAWL_OK : respawn(txn, slot);
    case 2:
        return slot < HEROES ? PAWL_OK : pawl_txn_destroy(txn, entity);
    case 3:
    case 4:
    case 5:
        return PAWL_WRITE(txn, entity, Item, &item);
    case 6:
        return PAWL_WRITE(txn, entity, Place, &place);
    case 7:
    case 8:
    case 9:
        return PAWL_WRITE(txn, entity, Score, &(Score){below(4) > 0, (int32_t)below(8), {0}});
    case 10:
        return pawl_txn_set_text(txn, entity, "Score.name", names[below(PAWL_COUNT(names))]);
    case 11:
        return PAWL_ATTACH(txn, entity, Burning, &(Burning){(int32_t)below(5), {0}});
    case 12:
        return below(2) == 0 ? PAWL_ATTACH_TAG(txn, entity, "Stunned")
                             : PAWL_ATTACH(txn, entity, Glow, &(Glow){1});
    case 13:
        return PAWL_ATTACH(txn, entity, Leash, &(Leash){item.holder});
    case 14:
    case 15:
        return pawl_txn_detach(txn, entity, attachables[below(PAWL_COUNT(attachables))]);
    case 16:
        return pawl_txn_disable(txn, entity, components[below(PAWL_COUNT(components))]);
    case 17:
    case 18:
        return pawl_txn_enable(txn, entity, components[below(PAWL_COUNT(components))]);
    case 19:
        return below(2) == 0
                   ? pawl_txn_append_text(txn, PAWL_SINGLETON, "Rules.greeting", "!")
                   : PAWL_WRITE(txn, PAWL_SINGLETON, Rules, &(Rules){(int32_t)below(3), {0}});
    default:
        return change_contents(txn, entity);
    }
}

static pawl_status change_some(pawl_txn *txn) {
    for (uint32_t count = below(below(10) == 0 ? 60 : 8); count > 0; count--) {
        PAWL_TRY(tolerate(change_something(txn)));
    }
    return PAWL_OK;
}

static pawl_status stir(pawl_context *context) {
    pawl_commands *commands = pawl_context_commands(context);
    PAWL_TRY(change_some(pawl_context_txn(context)));
    const pawl_entity entity = inn.slots[below(SLOTS)];
    return tolerate(below(2) == 0 ? pawl_commands_attach(commands, entity, "Leash",
                                                         &(Leash){any_holder()}, sizeof(Leash))
                                  : pawl_commands_detach(commands, entity, "Burning"));
}

/* Writes attached components by the column, through a draft and in place. */
static void write_columns(const fixture *test) {
    pawl_txn *txn = begin_in_place(test);
    pawl_cursor *cursor = NULL;
    assert_ok(pawl_cursor_open(txn, &(pawl_query){.writes = "Glow"}, &cursor));
    for (pawl_run *run; (run = pawl_cursor_next(cursor)) != NULL;) {
        PAWL_COLUMN_MUT(run, Glow)[0].level++;
    }
    assert_ok(pawl_cursor_close(cursor));
    commit(txn);
}

static pawl_status smoulder(pawl_context *context, pawl_run *run) {
    Burning *burning = PAWL_COLUMN_MUT(run, Burning);
    burning[context->tick % run->count].heat += context->tick % 3 == 0;
    return PAWL_OK;
}

/* ---- What a client should see, by the words of clients.h ---- */

static bool has(pawl_txn *txn, pawl_entity entity, const char *component) {
    bool is_there = false;
    return pawl_txn_has(txn, entity, component, &is_there) == PAWL_OK && is_there;
}

static uint64_t link_of(pawl_txn *txn, const pawl_view *view, uint64_t id) {
    Item item = {0};
    Leash leash = {0};
    if (view->owner != NULL && view->owner[0] == 'I') {
        (void)PAWL_READ(txn, (pawl_entity){id}, Item, &item);
    } else if (view->owner != NULL) {
        (void)PAWL_READ(txn, (pawl_entity){id}, Leash, &leash);
    }
    return (item.holder.id | leash.to.id) != 0 ? item.holder.id | leash.to.id : id;
}

static bool owns(pawl_txn *txn, const pawl_view *view, const patron *client, pawl_entity entity) {
    uint64_t owner = link_of(txn, view, entity.id);
    for (uint32_t links = 1; links < view->owner_depth; links++) {
        owner = link_of(txn, view, owner);
    }
    const bool has_ended = view->owner_depth <= 1 || link_of(txn, view, owner) == owner;
    return client->state->role == PAWL_PLAYER && has_ended && owner == client->entity.id;
}

static bool is_near(pawl_txn *txn, pawl_entity a, pawl_entity b) {
    Place one;
    Place other;
    if (a.id == 0 || PAWL_READ(txn, a, Place, &one) != PAWL_OK ||
        PAWL_READ(txn, b, Place, &other) != PAWL_OK) {
        return false;
    }
    const Vec2 apart = {one.at.x - other.at.x, one.at.y - other.at.y};
    return apart.x * apart.x + apart.y * apart.y <= RADIUS * RADIUS;
}

static size_t scan(pawl_txn *txn, const pawl_view *view, const patron *client,
                   pawl_entity *entities) {
    pawl_query query = view->query != NULL ? *view->query : (pawl_query){0};
    const size_t limit = query.limit > 0 ? query.limit : SIZE_MAX;
    size_t found = 0;
    size_t singletons = 0;
    query.limit = 0;
    query.no_index = true;
    if (strcmp(view->name, "rules") != 0) {
        assert_ok(pawl_query_entities(txn, &query, entities, SLOTS, &found));
    }
    if (view->components != NULL && strstr(view->components, "Rules") != NULL) {
        assert_ok(pawl_query_entities(txn, &(pawl_query){.with = "Rules"}, entities + found, 1,
                                      &singletons));
    }
    size_t count = 0;
    for (size_t i = 0; i < found + singletons && count < limit; i++) {
        if ((view->components != NULL || owns(txn, view, client, entities[i])) &&
            (view->radius == 0 || is_near(txn, client->entity, entities[i]))) {
            entities[count++] = entities[i];
        }
    }
    return count;
}

/* ---- Comparing ---- */

static void assert_elements_equal(const pawl_field *field, const uint8_t *mirrored,
                                  const uint8_t *stored, size_t size) {
    for (size_t at = 0; field->type == PAWL_STRUCT && at < size; at += sizeof(Step)) {
        for (size_t i = 0; i < field->shape->field_count; i++) {
            const pawl_field *member = &field->shape->fields[i];
            assert_elements_equal(member, mirrored + at + member->offset,
                                  stored + at + member->offset, member->size);
        }
        assert_null(memchr(mirrored + at, POISON, sizeof(Step)));
    }
    if (field->type == PAWL_TEXT) {
        assert_string_equal((const char *)mirrored, (const char *)stored);
    } else if (field->type != PAWL_STRUCT) {
        assert_memory_equal(mirrored, stored, size);
    }
}

static void assert_component_equal(pawl_txn *txn, const pawl_mirrored *seen,
                                   const pawl_layout *layout) {
    _Alignas(8) uint8_t stored[sizeof(Mail) + sizeof(Item)];
    const uint8_t *mirrored = pawl_mirrored_component(seen, layout->name, layout->size);
    assert_ok(pawl_txn_read(txn, seen->entity, layout->name, stored, layout->size));
    for (size_t i = 0; i < layout->field_count; i++) {
        const pawl_field *field = layout->fields[i];
        if (field->flags != PAWL_UNBOUNDED) {
            assert_elements_equal(field, mirrored + field->offset, stored + field->offset,
                                  field->size);
            continue;
        }
        char name[64];
        snprintf(name, sizeof name, "%s.%s", layout->name, field->name);
        const size_t size =
            field->type == PAWL_STRUCT ? sizeof(Step) : (field->type == PAWL_LINK ? 8 : 1);
        const void *expected = NULL;
        size_t expected_count = 0;
        size_t count = 0;
        assert_ok(pawl_txn_get(txn, seen->entity, name, size, &expected, &expected_count));
        const uint8_t *contents = pawl_mirrored_contents(seen, name, size, &count);
        assert_true(contents != NULL && count == expected_count && contents[count * size] == 0);
        assert_memory_equal(mirrored + field->offset, &(pawl_list){.count = (uint32_t)count},
                            sizeof(pawl_list));
        assert_elements_equal(field, contents, expected, count * size);
    }
}

static void assert_entity_equal(pawl_txn *txn, const pawl_view *view, const patron *client,
                                const pawl_mirrored *seen) {
    const bool is_owned = owns(txn, view, client, seen->entity);
    inn.deep_items += is_owned && link_of(txn, view, seen->entity.id) != client->entity.id;
    for (size_t i = 0; i < seen->view->component_count; i++) {
        const pawl_layout *layout = seen->view->components[i];
        const bool is_shown =
            (i < seen->view->public_count || is_owned) && has(txn, seen->entity, layout->name);
        assert_int_equal(pawl_mirrored_has(seen, layout->name), is_shown);
        if (is_shown && layout->size > 0) {
            assert_component_equal(txn, seen, layout);
        }
    }
}

static void assert_mirror_equals_scan(pawl_txn *txn, const patron *client, uint64_t tick) {
    for (size_t number = 0; number < PAWL_COUNT(views); number++) {
        const pawl_view *view = &views[number];
        name_variant(inn.test, "view %s, tick %d", view->name, (int)tick);
        pawl_entity expected[SLOTS + 1];
        const size_t count = scan(txn, view, client, expected);
        size_t found = 0;
        for (size_t i = 0; i < count; i++) {
            const pawl_mirrored *seen = pawl_mirror_find(client->mirror, view->name, expected[i]);
            assert_true(seen != NULL || client->state->is_partial);
            if (seen != NULL) {
                const bool has_order = view->query != NULL && view->query->limit > 0;
                assert_true(!has_order ||
                            seen == pawl_mirror_at(client->mirror, view->name, found));
                assert_entity_equal(txn, view, client, seen);
                found++;
            }
        }
        assert_int_equal(pawl_mirror_count(client->mirror, view->name), found);
        inn.seen[number] += found;
    }
}

/* The last patron reads seldom, and the one before is a spectator. */
static void serve_patrons(pawl_hub *hub, uint64_t tick) {
    pawl_txn *txn = begin(inn.test);
    for (size_t i = 0; i < PATRONS; i++) {
        patron *next = &inn.patrons[i];
        if (next->mirror != NULL && (i < PATRONS - 1 || tick % 32 > 20)) {
            patron_receive(next);
        }
        if (next->mirror != NULL && next->state->frames > 0 && next->state->tick == tick) {
            assert_mirror_equals_scan(txn, next, tick);
            inn.partial_frames += next->state->is_partial;
            inn.resyncs += next->state->is_resync;
        }
        if (next->mirror == NULL && below(4) == 0) {
            patron_join(next, hub, i == PATRONS - 2 ? PAWL_SPECTATOR : PAWL_PLAYER,
                        inn.slots[i % HEROES]);
        } else if (next->mirror != NULL && below(80) == 0) {
            patron_leave(next);
        } else if (below(25) == 0) {
            next->entity = below(3) == 0 ? any_holder() : inn.slots[below(HEROES)];
        }
    }
    roll_back(txn);
}

static void play(fixture *test, pawl_hub_options options, uint64_t ticks) {
    memset(&inn, 0, sizeof inn);
    inn.test = test;
    open_inn(test);
    options.views = views;
    options.view_count = PAWL_COUNT(views);
    options.queue_bytes = 2048;
    pawl_hub *hub = open_inn_hub(test, options, inn.patrons, PATRONS);
    add_system(test, (pawl_system){.name = "stir", .run = stir});
    add_system(test, (pawl_system){.name = "smoulder",
                                   .query = &(pawl_query){.writes = "Burning"},
                                   .each = smoulder});
    pawl_txn *txn = begin(test);
    for (size_t slot = 0; slot < SLOTS; slot++) {
        assert_ok(respawn(txn, slot));
    }
    commit(txn);
    for (uint64_t tick = 0; tick < ticks; tick++) {
        txn = begin(test);
        assert_ok(change_some(txn));
        commit(txn);
        if (below(4) == 0) {
            write_columns(test);
        }
        if (test->options.page_budget_bytes > 0 && tick % 20 == 0) {
            assert_ok(pawl_db_checkpoint(test->db));
        }
        step(test, 1, 1000);
        serve_patrons(hub, tick);
    }
    for (size_t i = 0; i < PATRONS; i++) {
        if (inn.patrons[i].mirror != NULL) {
            patron_leave(&inn.patrons[i]);
        }
    }
    for (size_t i = 0; i < PAWL_COUNT(views); i++) {
        assert_true(inn.seen[i] > 0);
    }
    assert_true(inn.deep_items > 0 && inn.resyncs > 0);
}

static void mirrors_equal_a_scan(fixture *test) {
    play(test, (pawl_hub_options){0}, WORKLOAD(600, 3));
}

static void mirrors_equal_a_scan_while_views_come_in_parts(fixture *test) {
    play(test, (pawl_hub_options){.join_bytes_per_tick = 3000}, WORKLOAD(400, 2));
    assert_true(inn.partial_frames > 0);
}

static void mirrors_equal_a_scan_under_a_page_budget(fixture *test) {
    test->options.page_budget_bytes = 1;
    play(test, (pawl_hub_options){0}, 130);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST_UNOPENED(mirrors_equal_a_scan),
        TEST_UNOPENED(mirrors_equal_a_scan_while_views_come_in_parts),
        TEST_UNOPENED(mirrors_equal_a_scan_under_a_page_budget)};
    prefer_folders_in_memory();
    return cmocka_run_group_tests(tests, NULL, NULL);
}
