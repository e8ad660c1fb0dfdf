/* Whatever happens to a world, every client's mirror equals a scan at every tick. */
#include "support/guest.h"
#include "support/task.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { GUESTS = 8, MAX_ROWS = 4096, REACH = 5, SPREAD = 8, RICH = 5 };

typedef struct Home {
    pawl_entity map;
} Home;
typedef struct Narrow {
    float x, y, z;
} Narrow;
typedef struct Wide {
    double x, y, z;
} Wide;
/* With padding, and room behind the terminator. */
typedef struct Badge {
    uint8_t rank;
    int64_t score;
    bool lit;
    char text[12];
} Badge;
typedef struct Purse {
    int64_t gold;
} Purse;
typedef struct Bond {
    pawl_entity holder;
} Bond;
typedef struct Leash {
    pawl_entity holder;
} Leash;
typedef struct Glow {
    uint32_t level;
} Glow;

typedef enum part { HOME, NARROW, WIDE, BADGE, PURSE, BOND, LEASH, GLOW, PARTS } part;

typedef union part_value {
    pawl_entity link;
    Narrow narrow;
    Wide wide;
    Badge badge;
    int64_t number;
    uint8_t bytes[GUEST_PART_BYTES];
} part_value;

static const pawl_field home_fields[] = {PAWL_FIELD(Home, map)};
static const pawl_field narrow_fields[] = {PAWL_FIELD(Narrow, x), PAWL_FIELD(Narrow, y),
                                           PAWL_FIELD(Narrow, z)};
static const pawl_field wide_fields[] = {PAWL_FIELD(Wide, x), PAWL_FIELD(Wide, y),
                                         PAWL_FIELD(Wide, z)};
static const pawl_field badge_fields[] = {PAWL_FIELD(Badge, rank), PAWL_FIELD(Badge, score),
                                          PAWL_FIELD(Badge, lit), PAWL_FIELD(Badge, text)};
static const pawl_field purse_fields[] = {PAWL_FIELD_WITH(Purse, gold, PAWL_INDEXED)};
static const pawl_field bond_fields[] = {PAWL_FIELD_WITH(Bond, holder, PAWL_CASCADE)};
static const pawl_field leash_fields[] = {PAWL_FIELD(Leash, holder)};
static const pawl_field glow_fields[] = {PAWL_FIELD(Glow, level)};

static pawl_component components[PARTS] = {
    PAWL_COMPONENT(Home, PAWL_COMMIT_ONLY, home_fields),
    PAWL_COMPONENT(Narrow, PAWL_SINGLE_VERSION, narrow_fields),
    PAWL_COMPONENT(Wide, PAWL_SINGLE_VERSION, wide_fields),
    PAWL_COMPONENT(Badge, PAWL_SINGLE_VERSION, badge_fields),
    PAWL_COMPONENT(Purse, PAWL_VERSIONED, purse_fields),
    PAWL_COMPONENT(Bond, PAWL_VERSIONED, bond_fields),
    PAWL_COMPONENT(Leash, PAWL_SINGLE_VERSION, leash_fields),
    PAWL_COMPONENT(Glow, PAWL_TRANSIENT, glow_fields)};

typedef enum kind { WALKER, FLIER, ROCK, ITEM, MAP, KINDS } kind;

static pawl_archetype archetypes[KINDS] = {
    {"Walker", "Home, Narrow, Badge, Purse, Glow", NULL, "Home.map", false},
    {"Flier", "Home, Wide, Badge, Leash", NULL, "Home.map", false},
    {"Rock", "Wide, Purse, Leash", NULL, NULL, false},
    PAWL_ARCHETYPE("Item", "Bond, Badge, Purse"),
    PAWL_ARCHETYPE("Map", "pawl_realm, Badge")};

static const uint32_t parts_of[KINDS] = {
    1 << HOME | 1 << NARROW | 1 << BADGE | 1 << PURSE | 1 << GLOW,
    1 << HOME | 1 << WIDE | 1 << BADGE | 1 << LEASH, 1 << WIDE | 1 << PURSE | 1 << LEASH,
    1 << BOND | 1 << BADGE | 1 << PURSE, 1 << BADGE};

typedef enum view_number {
    ALL,
    WEALTHY,
    NEAR,
    NEAR_DARK,
    PETS,
    BAG,
    SELF,
    HERD,
    PLAZA,
    VIEWS
} view_number;

static const pawl_filter rich = {"Purse.gold", PAWL_GE, {PAWL_SCALAR_INT, {RICH}}};
static const pawl_view views[VIEWS] = {
    {"all", .components = "Badge", .owner_components = "Purse", .owner = "Bond.holder",
     .starts_hidden = true},
    {"wealthy", &(pawl_query){.filters = &rich, .filter_count = 1, .without = "Leash"},
     .components = "Glow, Badge", .roles = PAWL_SPECTATOR},
    {"near", .radius = REACH, .components = "Narrow, Wide, Badge", .owner_components = "Purse Glow",
     .owner = "Leash.holder"},
    {"near_dark", &(pawl_query){.disabled = "Badge"}, 2.5 * REACH, .components = "Purse"},
    {"pets", .radius = 2 * REACH, .owner_components = "Badge", .owner = "Leash.holder"},
    {"bag", &(pawl_query){.archetype = "Item"}, .owner_components = "Badge, Purse",
     .owner = "Bond.holder"},
    {"self", .owner_components = "Home, Purse, Glow", .roles = PAWL_PLAYER},
    {"herd", &(pawl_query){.reads = "Wide"}, .owner_components = "Wide", .owner = "Leash.holder"},
    {"plaza", &(pawl_query){.area = PAWL_IN_BOX, .low = {-3, -3, -3}, .high = {3, 3, 3}},
     .components = "Badge"}};

typedef struct row {
    pawl_entity entity;
    kind kind;
    uint32_t enabled;
    part_value values[PARTS];
    double point[3];
} row;

typedef struct visitor {
    guest guest;
    pawl_role role;
    pawl_entity entity;
    uint32_t shown;
    uint64_t away_until; /* a tick */
    uint64_t due_from;   /* the tick from which it must have every frame */
} visitor;

typedef struct variant {
    uint32_t narrow_axes;
    uint32_t wide_axes;
    bool is_versioned;
    bool is_paged;
    uint32_t join_bytes; /* 0: so many that no view is partial */
} variant;

static struct model {
    fixture *test;
    dice *random;
    variant form;
    pawl_hub *hub;
    row rows[MAX_ROWS]; /* as the last tick left them */
    size_t count;
    pawl_entity maps[3]; /* the first is the null realm */
    visitor visitors[GUESTS];
    uint64_t items[PAWL_ITEM_REPLY + 1];
    uint64_t compared[VIEWS];
    uint64_t on_the_edge;
    uint64_t partial_frames;
} model;

/* Changing the world */

static pawl_entity any_entity(void) {
    const pawl_entity played = DICE_PICK(model.random, model.visitors).entity;
    return model.count == 0 || dice_one_in(model.random, 8)
               ? played
               : model.rows[dice_below(model.random, model.count)].entity;
}

static pawl_entity any_holder(void) {
    return dice_one_in(model.random, 2) ? DICE_PICK(model.random, model.visitors).entity
                                        : any_entity();
}

/* Whole numbers, so that many distances are exactly the radius. */
static void random_point(bool may_stray, double *point) {
    static const double far[] = {NAN, INFINITY, -INFINITY, 1e300, -3e38, REACH * 0x1p30, -0x1p40};
    for (int axis = 0; axis < 3; axis++) {
        point[axis] = (double)dice_below(model.random, 2 * SPREAD + 1) - SPREAD;
    }
    point[2] = dice_one_in(model.random, 2) ? 0 : point[2];
    if (may_stray && dice_one_in(model.random, 8)) {
        point[dice_one_in(model.random, 4)] += DICE_PICK(model.random, far);
    }
}

static part_value random_value(part of, bool may_stray) {
    part_value value = {.number = dice_below(model.random, 2 * RICH)};
    double at[3];
    if (of == NARROW || of == WIDE) {
        random_point(may_stray, at);
        value.wide = (Wide){at[0], at[1], at[2]};
        if (of == NARROW) {
            value.narrow = (Narrow){(float)at[0], (float)at[1], (float)at[2]};
        }
    } else if (of == BADGE) {
        memset(&value, 'a' + (int)dice_below(model.random, 26), sizeof value);
        value.badge.rank = value.badge.lit = dice_one_in(model.random, 2);
        value.badge.score = 1;
        value.badge.text[dice_below(model.random, 2) * 11] = 0;
    } else if (of == HOME) {
        value.link = DICE_PICK(model.random, model.maps);
    } else if (of == BOND || of == LEASH) {
        value.link = any_holder();
    }
    return value;
}

static pawl_status spawn_any(pawl_txn *txn, pawl_commands *commands) {
    const kind spawned = (kind)dice_below(model.random, MAP);
    part_value values[PARTS];
    pawl_initial given[PARTS];
    size_t count = 0;
    for (part i = 0; i < PARTS; i++) {
        if ((parts_of[spawned] >> i & 1) != 0 && (i == HOME || !dice_one_in(model.random, 8))) {
            values[i] = random_value(i, false);
            given[count++] = (pawl_initial){components[i].name, &values[i], components[i].size};
        }
    }
    if (commands != NULL) {
        (void)pawl_commands_spawn(commands, archetypes[spawned].name, given, count);
        return PAWL_OK;
    }
    return pawl_txn_spawn(txn, archetypes[spawned].name, given, count, 1, NULL);
}

/* Many of these are refused, which changes nothing. */
static void change_any(pawl_txn *txn, pawl_commands *commands) {
    const pawl_entity entity = any_entity();
    const part chosen = (part)(1 + dice_below(model.random, PARTS - 1));
    const part position = dice_one_in(model.random, 2) ? NARROW : WIDE;
    const uint32_t choice = dice_below(model.random, 40);
    const part written = choice < 20 ? position : chosen;
    const part_value value = random_value(written, choice >= 4);
    commands = dice_one_in(model.random, 2) ? commands : NULL;
    if (choice < 4) {
        (void)pawl_txn_teleport(txn, entity, DICE_PICK(model.random, model.maps), &value,
                                components[position].size);
    } else if (choice < 32) {
        /* It may lack the component, or be gone. */
        const pawl_status status =
            pawl_txn_write(txn, entity, components[written].name, &value, components[written].size);
        (void)status;
    } else if (choice < 36) {
        (void)(choice == 32 ? pawl_txn_disable : pawl_txn_enable)(txn, entity,
                                                                  components[chosen].name);
    } else if (choice < 39) {
        (void)(model.count < 300 ? spawn_any(txn, commands) : PAWL_OK);
    } else if (commands != NULL) {
        (void)pawl_commands_destroy(commands, entity);
    } else {
        (void)pawl_txn_destroy(txn, entity);
    }
}

static pawl_status stir(pawl_context *context) {
    for (uint32_t left = dice_below(model.random, 60); left > 0; left--) {
        change_any(pawl_context_txn(context), pawl_context_commands(context));
    }
    return PAWL_OK;
}

static pawl_status drift(pawl_context *context, pawl_run *run) {
    Narrow *positions = PAWL_COLUMN_MUT(run, Narrow);
    for (uint32_t i = 0; i < run->count; i++) {
        positions[i].x +=
            (float)(run->entities[i].id % 3 == 0) * (context->tick / 12 % 2 == 0 ? 1.F : -1.F);
    }
    return PAWL_OK;
}

static pawl_status meddle(void *unused) {
    (void)unused;
    const pawl_txn_options options = {
        PAWL_DEFERRED, dice_one_in(model.random, 2) ? PAWL_COMMIT : PAWL_TICK_FENCE, false};
    pawl_txn *txn = NULL;
    PAWL_TRY(pawl_txn_begin(model.test->db, &options, &txn));
    for (int i = 0; i < 10; i++) {
        change_any(txn, NULL);
    }
    const pawl_status status = pawl_txn_commit(txn, NULL);
    return status == PAWL_NOT_FOUND || status == PAWL_INVALID ? PAWL_OK : status;
}

static pawl_status host(pawl_context *context) {
    pawl_clients *clients = pawl_context_clients(context);
    for (visitor *next = model.visitors; next < model.visitors + GUESTS; next++) {
        if (dice_one_in(model.random, next->entity.id == 0 ? 2 : 25)) {
            next->entity = dice_one_in(model.random, 10) ? (pawl_entity){0} : any_entity();
            PAWL_TRY(pawl_clients_bind(clients, next->guest.client, next->entity));
        }
        const uint32_t toggled = dice_below(model.random, 8 * VIEWS);
        const bool is_shown = !dice_one_in(model.random, 4);
        if (toggled < VIEWS) {
            const bool may = views[toggled].roles == 0 || views[toggled].roles == next->role;
            EXPECT(pawl_clients_show(clients, next->guest.client, views[toggled].name, is_shown) ==
                   (may ? PAWL_OK : PAWL_DENIED));
            next->shown = (next->shown & ~(1U << toggled)) | (uint32_t)(may && is_shown) << toggled;
        }
    }
    return PAWL_OK;
}

/* The judge */

static bool has(const row *of, part wanted) {
    return (of->enabled >> wanted & 1) != 0;
}

static void read_row(pawl_txn *txn, row *read) {
    for (part i = 0; i < PARTS; i++) {
        if ((parts_of[read->kind] >> i & 1) != 0 &&
            pawl_txn_read(txn, read->entity, components[i].name, &read->values[i],
                          components[i].size) == PAWL_OK) {
            read->enabled |= 1U << i;
        }
    }
    const Badge dirty = read->values[BADGE].badge;
    Badge *clean = memset(&read->values[BADGE], 0, sizeof(part_value));
    clean->rank = dirty.rank;
    clean->score = dirty.score;
    clean->lit = dirty.lit;
    memcpy(clean->text, dirty.text, strlen(dirty.text));
    const Narrow narrow = read->values[NARROW].narrow;
    const Wide at =
        has(read, NARROW) ? (Wide){narrow.x, narrow.y, narrow.z} : read->values[WIDE].wide;
    const uint32_t axes = read->kind == WALKER ? model.form.narrow_axes : model.form.wide_axes;
    read->point[0] = has(read, NARROW) || has(read, WIDE) ? at.x : NAN;
    read->point[1] = at.y;
    read->point[2] = axes == 3 ? at.z : 0;
}

static void scan_world(void) {
    pawl_txn *txn = begin(model.test);
    model.count = 0;
    for (kind i = 0; i < KINDS; i++) {
        pawl_cursor *cursor = NULL;
        assert_ok(pawl_cursor_open(txn, &(pawl_query){.archetype = archetypes[i].name}, &cursor));
        for (pawl_run *run; (run = pawl_cursor_next(cursor)) != NULL;) {
            assert_true(model.count + run->count <= MAX_ROWS);
            for (uint32_t k = 0; k < run->count; k++) {
                model.rows[model.count] = (row){.entity = run->entities[k], .kind = i};
                read_row(txn, &model.rows[model.count++]);
            }
        }
        assert_ok(pawl_cursor_close(cursor));
    }
    roll_back(txn);
}

static bool is_near(const row *center, const row *seen, double radius) {
    if (center == NULL || center->values[HOME].link.id != seen->values[HOME].link.id) {
        return false;
    }
    double square = 0;
    for (int axis = 0; axis < 3; axis++) {
        const double apart = seen->point[axis] - center->point[axis];
        square += apart * apart;
    }
    model.on_the_edge += square == radius * radius;
    return square <= radius * radius;
}

static bool could_show(view_number view, const row *seen) {
    const char *const lists[] = {views[view].components, views[view].owner_components};
    for (size_t i = 0; i < PAWL_COUNT(lists) * PARTS; i++) {
        if (lists[i / PARTS] != NULL && (parts_of[seen->kind] >> i % PARTS & 1) != 0 &&
            strstr(lists[i / PARTS], components[i % PARTS].name) != NULL) {
            return true;
        }
    }
    return false;
}

static bool matches(view_number view, const row *seen) {
    switch (view) {
    case WEALTHY:
        return has(seen, PURSE) && seen->values[PURSE].number >= RICH && !has(seen, LEASH);
    case NEAR_DARK:
        return (parts_of[seen->kind] >> BADGE & 1) != 0 && !has(seen, BADGE);
    case BAG:
        return seen->kind == ITEM;
    case HERD:
        return has(seen, WIDE);
    case PLAZA:
        return could_show(view, seen) && seen->values[HOME].link.id == 0 &&
               fabs(seen->point[0]) <= 3 && fabs(seen->point[1]) <= 3 && fabs(seen->point[2]) <= 3;
    default:
        return could_show(view, seen);
    }
}

static bool owns(const visitor *viewer, view_number view, const row *seen) {
    const part link = views[view].owner != NULL && views[view].owner[0] == 'B' ? BOND : LEASH;
    const uint64_t named =
        views[view].owner != NULL && has(seen, link) ? seen->values[link].link.id : 0;
    return viewer->role == PAWL_PLAYER &&
           viewer->entity.id == (named != 0 ? named : seen->entity.id);
}

static void compare_entity(const guest *mirror, view_number view, const row *seen,
                           uint32_t part_count) {
    const guest_entity *found = guest_find(mirror, view, seen->entity);
    assert_non_null(found);
    assert_string_equal(mirror->archetypes[found->archetype], archetypes[seen->kind].name);
    uint32_t present = 0;
    for (uint32_t i = 0; i < part_count; i++) {
        part named = 0;
        while (strcmp(components[named].name, mirror->views[view].parts[i]) != 0) {
            named++;
        }
        if (has(seen, named)) {
            present |= 1U << i;
            assert_memory_equal(found->values[i], &seen->values[named], components[named].size);
        }
    }
    assert_int_equal(found->present, present);
}

static void compare_views(const visitor *viewer) {
    const row *center = NULL;
    for (size_t i = 0; i < model.count; i++) {
        center = model.rows[i].entity.id == viewer->entity.id ? &model.rows[i] : center;
    }
    assert_int_equal(viewer->guest.entity.id, viewer->entity.id);
    for (view_number view = 0; view < VIEWS; view++) {
        const guest_view *mirrored = &viewer->guest.views[view];
        size_t count = 0;
        for (size_t i = 0; (viewer->shown >> view & 1) != 0 && i < model.count; i++) {
            const row *seen = &model.rows[i];
            const uint32_t part_count =
                owns(viewer, view, seen) ? mirrored->part_count : mirrored->public_count;
            const bool may_be_unsent =
                viewer->guest.is_partial && guest_find(&viewer->guest, view, seen->entity) == NULL;
            if (part_count > 0 && !may_be_unsent && matches(view, seen) &&
                (views[view].radius == 0 || is_near(center, seen, views[view].radius))) {
                compare_entity(&viewer->guest, view, seen, part_count);
                count++;
            }
        }
        assert_int_equal(mirrored->count, count);
        model.compared[view] += viewer->guest.is_partial ? 0 : count;
    }
    model.partial_frames += viewer->guest.is_partial;
}

/* The run */

static void arrive(visitor *arriving) {
    const pawl_role role = dice_one_in(model.random, 4) ? PAWL_SPECTATOR : PAWL_PLAYER;
    *arriving = (visitor){.role = role};
    for (view_number i = 0; i < VIEWS; i++) {
        const bool may = views[i].roles == 0 || views[i].roles == role;
        arriving->shown |= (uint32_t)(may && !views[i].starts_hidden) << i;
    }
    assert_ok(guest_join(&arriving->guest, model.hub, role));
}

static void depart(visitor *departing) {
    for (size_t i = 0; i < PAWL_COUNT(model.items); i++) {
        model.items[i] += departing->guest.items[i];
    }
    assert_ok(guest_leave(&departing->guest));
}

static void attend(visitor *next, uint64_t tick) {
    if (tick < next->away_until) {
        return;
    }
    assert_ok(guest_receive(&next->guest));
    const bool is_due = tick >= next->due_from && model.form.join_bytes == 0;
    if (is_due || (next->guest.frames > 0 && next->guest.tick == tick)) {
        assert_int_equal(next->guest.tick, tick);
        compare_views(next);
    }
    if (dice_one_in(model.random, 40)) {
        next->away_until = tick + 2 + dice_below(model.random, 12);
        next->due_from = next->away_until + 1;
    } else if (dice_one_in(model.random, 80)) {
        depart(next);
        arrive(next);
    }
}

/* Replaces the maps that were destroyed, and now and then destroys one. */
static void tend_maps(void) {
    const pawl_realm bounds = {{-SPREAD, -SPREAD, -SPREAD}, {SPREAD, SPREAD, SPREAD}, 4, 1};
    const part_value badge = random_value(BADGE, false);
    pawl_txn *txn = begin(model.test);
    for (size_t i = 1; i < PAWL_COUNT(model.maps); i++) {
        pawl_realm value;
        if (PAWL_READ(txn, model.maps[i], pawl_realm, &value) != PAWL_OK || value.closing) {
            assert_ok(PAWL_SPAWN(txn, "Map", &model.maps[i], PAWL_INITIAL(pawl_realm, &bounds),
                                 PAWL_INITIAL(Badge, &badge.badge)));
        } else if (dice_one_in(model.random, 100)) {
            assert_ok(pawl_txn_destroy(txn, model.maps[i]));
        }
    }
    commit(txn);
}

/* A commit may name a holder or a realm that it has also destroyed. */
static void check_failure(void *user, const pawl_failure *failure) {
    *(bool *)user |= strcmp(failure->system, "stir") != 0 ||
                     (failure->status != PAWL_NOT_FOUND && failure->status != PAWL_INVALID);
}

static void open_model(fixture *test, variant form) {
    model = (struct model){.test = test, .random = &test->random, .form = form};
    components[HOME].storage = form.is_versioned ? PAWL_VERSIONED : PAWL_COMMIT_ONLY;
    components[NARROW].storage = components[WIDE].storage =
        form.is_versioned ? PAWL_VERSIONED : PAWL_SINGLE_VERSION;
    archetypes[WALKER].position =
        form.narrow_axes == 3 ? "Narrow.x, Narrow.y, Narrow.z" : "Narrow.x, Narrow.y";
    archetypes[FLIER].position = archetypes[ROCK].position =
        form.wide_axes == 3 ? "Wide.x, Wide.y, Wide.z" : "Wide.x, Wide.y";
    test->options.components = components;
    test->options.component_count = PARTS;
    test->options.archetypes = archetypes;
    test->options.archetype_count = KINDS;
    test->options.page_budget_bytes = form.is_paged;
    test->options.closing_budget = 7;
    test->options.cell_size = 3;
    open_db(test);
    tend_maps();
    pawl_txn *txn = begin(test);
    for (int i = 0; i < 700; i++) {
        assert_ok(spawn_any(txn, NULL));
    }
    commit(txn);
    scan_world();
}

/* Leaves holes for rows to move into. */
static void thin_out(void) {
    pawl_txn *txn = begin(model.test);
    for (size_t i = 0; i < model.count; i++) {
        if (model.rows[i].kind != MAP && !dice_one_in(model.random, 3)) {
            (void)pawl_txn_destroy(txn, model.rows[i].entity);
        }
    }
    commit(txn);
}

static void run_model(fixture *test, variant form) {
    static bool has_failed;
    open_model(test, form);
    start_runtime(test, (pawl_runtime_options){.user = &has_failed,
                                               .on_failure = check_failure,
                                               .fences_in_flight = 8});
    model.hub = open_hub(test, (pawl_hub_options){.views = views,
                                                  .view_count = VIEWS,
                                                  .queue_bytes = 2000,
                                                  .sends_early = true,
                                                  .join_bytes_per_tick = form.join_bytes});
    add_system(test, (pawl_system){"drift", .each = drift, .divisor = 3,
                                   .query = &(pawl_query){.writes = "Narrow"}});
    add_system(test, (pawl_system){"host", .run = host});
    add_system(test, (pawl_system){"stir", .run = stir});
    for (size_t i = 0; i < GUESTS; i++) {
        arrive(&model.visitors[i]);
    }
    for (uint64_t tick = 0; tick < WORKLOAD(300, 3); tick++) {
        name_variant(test, "tick %llu", (unsigned long long)tick);
        tend_maps();
        if (tick == 10) {
            thin_out();
        }
        assert_ok(run_on_another_thread(meddle, NULL));
        if (form.is_paged && tick % 25 == 0) {
            assert_ok(pawl_db_checkpoint(test->db));
        }
        step(test, 1, 1000);
        assert_false(has_failed);
        scan_world();
        for (size_t i = 0; i < GUESTS; i++) {
            attend(&model.visitors[i], tick);
        }
    }
    for (size_t i = 0; i < GUESTS; i++) {
        depart(&model.visitors[i]);
    }
    for (pawl_item_kind i = PAWL_ITEM_VIEW; i < PAWL_ITEM_REPLY; i++) {
        assert_true(model.items[i] > 0);
    }
    for (view_number i = 0; i < VIEWS; i++) {
        assert_true(model.compared[i] > 0);
    }
    assert_true(model.on_the_edge > 0 && hub_stats_of(model.hub).resyncs > 0);
    assert_true((model.partial_frames > 0) == (form.join_bytes != 0));
    assert_true(stats_of(test).rows_moved > 0);
    assert_true(!form.is_paged || stats_of(test).pages_read > 0);
}

static void mirrors_equal_a_scan_in_two_dimensions(fixture *test) {
    run_model(test, (variant){2, 2, false, false});
}

static void mirrors_equal_a_scan_in_three_dimensions(fixture *test) {
    run_model(test, (variant){3, 3, true, false});
}

static void mirrors_equal_a_scan_in_mixed_dimensions(fixture *test) {
    run_model(test, (variant){2, 3, false, false});
}

static void mirrors_equal_a_scan_under_a_page_budget(fixture *test) {
    run_model(test, (variant){3, 2, true, true});
}

/* A partial mirror may lack entities, but all that it has must be right. */
static void mirrors_equal_a_scan_when_views_come_in_parts(fixture *test) {
    run_model(test, (variant){2, 3, false, false, .join_bytes = 3000});
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST_UNOPENED(mirrors_equal_a_scan_in_two_dimensions),
        TEST_UNOPENED(mirrors_equal_a_scan_in_three_dimensions),
        TEST_UNOPENED(mirrors_equal_a_scan_in_mixed_dimensions),
        TEST_UNOPENED(mirrors_equal_a_scan_under_a_page_budget),
        TEST_UNOPENED(mirrors_equal_a_scan_when_views_come_in_parts),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
