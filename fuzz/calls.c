#include "fuzz/calls.h"

#include "fuzz/extras.h"
#include "fuzz/space.h"

#include <string.h>
#include <xxhash.h>

static const char *const texts[] = {
    "",        "a",        "b",         "ab",   "\xc3\xa9",
    "1234567", "12345678", "12345678a", "\xff", "1234567890123456789_"};
static const char *const wrong_names[] = {NULL,           "",      "Nothing", "Item Item",
                                          "Wallet,Stock", "Item.", ".x",      "Player"};

pawl_status plausible(pawl_status status) {
    CHECK(status <= PAWL_LIMIT || status == PAWL_TIMEOUT || status == PAWL_ABORTED ||
          status == PAWL_SYSTEM_FAILED);
    CHECK(status == PAWL_OK || pawl_last_error()[0] != '\0');
    return status;
}

void remember(caller *calling, pawl_entity entity) {
    calling->known[calling->known_count++ % KNOWN_ENTITIES] = entity;
}

pawl_entity take_entity(caller *calling) {
    const uint32_t choice = take_below(calling->from, 256);
    if (choice >= 240 || calling->known_count == 0) {
        return (pawl_entity){choice > 240 ? take_number(calling->from) : 0};
    }
    return calling->known[choice % min_u64(calling->known_count, KNOWN_ENTITIES)];
}

pawl_txn_options take_txn_options(input *from) {
    const uint32_t choice = take_below(from, 256);
    return (pawl_txn_options){choice == 255 ? 9 : choice % 4, choice == 254 ? 9 : choice / 4 % 3,
                              choice >= 224, choice == 253 ? 9 : choice / 12 % 3 / 2};
}

static const char *take_name(input *from, const char *right) {
    return take_rarely(from, 64) ? TAKE_FROM(from, wrong_names) : right;
}

static size_t take_size(input *from, size_t right) {
    return take_rarely(from, 64) ? take_below(from, MAX_VALUE_BYTES + 1) : right;
}

double take_real(input *from) {
    const uint64_t bits = take_number(from);
    double real = (double)(int64_t)bits / 2;
    return bits > UINT32_MAX && take_rarely(from, 2) ? *(double *)memcpy(&real, &bits, sizeof real)
                                                     : real;
}

static void take_value(caller *calling, const pawl_component *component, uint8_t *value) {
    memset(value, 0, component->size);
    for (size_t i = 0; i < component->field_count; i++) {
        const pawl_field *field = &component->fields[i];
        uint8_t *at = value + field->offset;
        if (field->type == PAWL_TEXT) {
            strncpy((char *)at, TAKE_FROM(calling->from, texts), field->size);
        } else if (field->type == PAWL_BOOL) {
            *at = take_rarely(calling->from, 64) ? 2 : take_rarely(calling->from, 2);
        } else if (field->type == PAWL_F64) {
            memcpy(at, &(double){take_real(calling->from)}, field->size);
        } else if (field->type != PAWL_LINK || field->flags != 0) { /* realms are for space.c */
            const uint64_t bits =
                field->type == PAWL_LINK ? take_entity(calling).id : take_number(calling->from);
            memcpy(at, &bits, field->size);
        }
    }
}

const spawn_arguments *take_spawn(caller *calling, size_t count) {
    static spawn_arguments spawn;
    input *from = calling->from;
    const uint32_t archetype = take_below(from, ARCHETYPE_COUNT);
    const uint32_t flipped = take_rarely(from, 4) ? take_below(from, 64) : 0;
    spawn.archetype = take_name(from, world_archetypes[archetype].name);
    spawn.value_count = 0;
    for (uint32_t i = 0; i < COMPONENT_COUNT; i++) {
        const pawl_component *component = &world_components[i];
        if (archetype_has(archetype, i) == (flipped >> i & 1)) {
            continue;
        }
        take_value(calling, component, spawn.bytes[i]);
        for (size_t k = 1; k < count; k++) {
            memcpy(spawn.bytes[i] + k * component->size, spawn.bytes[i], component->size);
        }
        spawn.values[spawn.value_count++] =
            (pawl_initial){component->name, spawn.bytes[i], component->size};
    }
    return &spawn;
}

static bool is_seen(pawl_txn *txn, pawl_entity entity) {
    const char *archetype = NULL;
    return plausible(pawl_txn_archetype(txn, entity, &archetype)) == PAWL_OK && archetype != NULL;
}

static void call_spawn(caller *calling, pawl_txn *txn) {
    static const size_t counts[] = {1, 1, 1, 1, 1, 1, 1, 1, 1, 0, 2, 3, 5, 64, 70, MAX_SPAWNS};
    const size_t count = min_u64(TAKE_FROM(calling->from, counts), calling->spawns_left);
    const spawn_arguments *spawn = take_spawn(calling, count);
    pawl_entity entities[MAX_SPAWNS];
    if (plausible(pawl_txn_spawn(txn, spawn->archetype, spawn->values, spawn->value_count, count,
                                 entities)) == PAWL_OK &&
        count > 0) {
        calling->spawns_left -= count;
        CHECK(is_seen(txn, entities[0]) && is_seen(txn, entities[count - 1]));
        remember(calling, entities[count / 2]);
    }
}

/* A write is read back, and one that fails leaves the value as it was. */
static void call_write(caller *calling, pawl_txn *txn, pawl_entity entity,
                       const pawl_component *component) {
    uint8_t before[MAX_VALUE_BYTES] = {0};
    uint8_t after[MAX_VALUE_BYTES] = {0};
    uint8_t value[MAX_VALUE_BYTES] = {0};
    take_value(calling, component, value);
    const char *name = take_name(calling->from, component->name);
    const size_t size = take_size(calling->from, component->size);
    const bool reads_first = take_rarely(calling->from, 2);
    const pawl_status read = reads_first ? pawl_txn_read(txn, entity, name, before, size) : PAWL_OK;
    if (plausible(pawl_txn_write(txn, entity, name, value, size)) == PAWL_OK) {
        CHECK_OK(pawl_txn_read(txn, entity, name, after, size));
        CHECK(memcmp(after, value, size) == 0);
    } else if (reads_first) {
        CHECK(plausible(pawl_txn_read(txn, entity, name, after, size)) == read);
        CHECK(memcmp(after, before, size) == 0);
    }
}

static pawl_scalar take_scalar(caller *calling, pawl_type type) {
    input *from = calling->from;
    if (take_rarely(from, 64)) {
        return (pawl_scalar){.kind = take_below(from, 8)};
    }
    if (type == PAWL_TEXT || type == PAWL_LINK) {
        return type == PAWL_TEXT ? pawl_text(TAKE_FROM(from, texts))
                                 : pawl_link(take_entity(calling));
    }
    const uint32_t kind = take_below(from, 3);
    if (kind == 0) {
        return pawl_float(take_real(from));
    }
    return kind == 1 ? pawl_int((int64_t)take_number(from)) : pawl_uint(take_number(from));
}

static pawl_filter take_filter(caller *calling, const pawl_component *component, field_name *name) {
    input *from = calling->from;
    const pawl_field *field = &component->fields[take_below(from, component->field_count)];
    *name = name_field(component, field);
    pawl_filter filter = {.field = take_name(from, name->text)};
    filter.comparison = take_rarely(from, 64) ? 9 : take_below(from, PAWL_GE + 1);
    filter.value = take_scalar(calling, field->type);
    return filter;
}

static bool has_even_sequence(pawl_txn *txn, pawl_entity entity, void *user) {
    (void)user;
    return is_seen(txn, entity) && (entity.id >> 12) % 2 == 0;
}

typedef struct query_arguments {
    pawl_query query;
    pawl_filter filters[3];
    field_name names[4];
} query_arguments;

static const pawl_component *take_other(input *from, const pawl_component *usual) {
    return take_rarely(from, 4) ? &TAKE_FROM(from, world_components) : usual;
}

static void take_query(caller *calling, const pawl_component *component, query_arguments *taken) {
    input *from = calling->from;
    pawl_query *query = &taken->query;
    *query = (pawl_query){.filters = taken->filters, .filter_count = take_below(from, 4)};
    for (size_t i = 0; i < query->filter_count; i++) {
        taken->filters[i] = take_filter(calling, take_other(from, component), &taken->names[i]);
    }
    const uint32_t parts = take_below(from, 256);
    query->reads = take_name(from, component->name);
    query->descending = (parts & 1) != 0;
    query->no_index = (parts & 2) != 0;
    query->predicate = (parts & 12) == 12 ? has_even_sequence : NULL;
    query->limit = (parts & 16) != 0 ? take_number(from) : 0;
    if ((parts & 32) != 0) {
        query->order_by = take_filter(calling, take_other(from, component), &taken->names[3]).field;
    }
    if ((parts & 64) != 0) {
        query->archetype = TAKE_FROM(from, world_archetypes).name;
    }
    if ((parts & 128) != 0) {
        const char **lists[] = {&query->with, &query->without, &query->disabled};
        const char **list = TAKE_FROM(from, lists);
        *list = TAKE_FROM(from, world_components).name;
    }
}

void write_column(caller *calling, pawl_run *run, uint32_t component) {
    const pawl_component *written = &world_components[component];
    const size_t size = take_size(calling->from, written->size);
    uint8_t *column = pawl_run_column_mut(run, written->name, size);
    CHECK(column != NULL ? size == written->size : run->count == 0);
    if (column != NULL && run->count > 0) {
        take_value(calling, written, column + take_below(calling->from, run->count) * size);
    }
}

static void call_cursor(caller *calling, open_txn *open, uint32_t component) {
    const uint32_t slot = take_below(calling->from, MAX_CURSORS);
    pawl_cursor **cursor = &open->cursors[slot];
    if (*cursor == NULL) {
        query_arguments taken;
        take_query(calling, &world_components[component], &taken);
        if (take_rarely(calling->from, 2)) {
            taken.query.writes = taken.query.reads;
            taken.query.reads = NULL;
        }
        open->cursor_components[slot] = component;
        if (plausible(pawl_cursor_open(open->txn, &taken.query, cursor)) != PAWL_OK) {
            CHECK(*cursor == NULL);
            return;
        }
    }
    pawl_run *run = take_rarely(calling->from, 8) ? NULL : pawl_cursor_next(*cursor);
    if (run == NULL) {
        plausible(pawl_cursor_close(*cursor));
        *cursor = NULL;
        return;
    }
    const pawl_entity visited = run->entities[take_below(calling->from, run->count)];
    CHECK(is_seen(open->txn, visited));
    remember(calling, visited);
    if (take_rarely(calling->from, 2)) {
        write_column(calling, run, open->cursor_components[slot]);
    }
}

/* A lookup gives what a scan in the order of the field, and so of the ids, gives first. */
static void call_find(caller *calling, pawl_txn *txn, const pawl_component *component) {
    field_name name;
    pawl_filter filter = take_filter(calling, component, &name);
    filter.comparison = PAWL_EQ;
    pawl_entity found = {0};
    const pawl_status status = plausible(pawl_txn_find(txn, filter.field, filter.value, &found));
    if (status == PAWL_OK || status == PAWL_NOT_FOUND) {
        const pawl_query query = {
            .filters = &filter, .filter_count = 1, .order_by = filter.field, .no_index = true};
        pawl_cursor *cursor = NULL;
        CHECK_OK(pawl_cursor_open(txn, &query, &cursor));
        const pawl_run *run = pawl_cursor_next(cursor);
        const bool agrees =
            status == PAWL_OK ? run != NULL && run->entities[0].id == found.id : run == NULL;
        const pawl_status closed = pawl_cursor_close(cursor);
        CHECK(is_full(closed) || (closed == PAWL_OK && agrees));
    }
}

static void call_on_entity(caller *calling, pawl_txn *txn, const pawl_component *component) {
    const pawl_entity entity = take_entity(calling);
    const uint32_t choice = take_below(calling->from, 8);
    uint8_t value[MAX_VALUE_BYTES];
    if (choice < 4) {
        call_write(calling, txn, entity, component);
    } else if (choice == 4) {
        CHECK(plausible(pawl_txn_destroy(txn, entity)) != PAWL_OK || !is_seen(txn, entity) ||
              is_zone(txn, entity));
    } else if (choice == 5) {
        plausible(pawl_txn_guard(txn, entity));
    } else if (plausible((choice == 6 ? pawl_txn_enable : pawl_txn_disable)(
                   txn, entity, component->name)) == PAWL_OK) {
        const pawl_status read =
            pawl_txn_read(txn, entity, component->name, value, component->size);
        /* A chunk may enable a component on any row, and read an in-place one only on its own. */
        const bool is_foreign_row =
            read == PAWL_DENIED && strstr(pawl_last_error(), "own runs") != NULL;
        CHECK(is_foreign_row || read == (choice == 6 ? PAWL_OK : PAWL_DISABLED) ||
              (choice == 6 && is_full(read)));
    }
}

uint64_t view_of(pawl_txn *txn) {
    uint64_t view = 1;
    for (size_t i = 0; i < COMPONENT_COUNT; i++) {
        const pawl_component *component = &world_components[i];
        pawl_cursor *cursor = NULL;
        if (component->storage != PAWL_VERSIONED) {
            continue;
        }
        const pawl_status status =
            pawl_cursor_open(txn, &(pawl_query){.reads = component->name}, &cursor);
        if (status == PAWL_EXPIRED) {
            return 0;
        }
        CHECK_OK(status);
        for (pawl_run *run; (run = pawl_cursor_next(cursor)) != NULL;) {
            const uint8_t *values = pawl_run_column(run, component->name, component->size);
            for (size_t row = 0; row < run->count; row++) {
                view += XXH3_64bits_withSeed(values + row * component->size, component->size,
                                             run->entities[row].id);
            }
        }
        CHECK_OK(pawl_cursor_close(cursor));
    }
    return has_extras() ? view + extras_view(txn) : view;
}

static void set_savepoint(open_txn *open) {
    kept_savepoint *kept = &open->savepoints[open->depth];
    if (plausible(pawl_txn_savepoint(open->txn, &kept->savepoint)) == PAWL_OK) {
        CHECK(kept->savepoint.id != 0);
        kept->view = open->checks_views ? view_of(open->txn) : 0;
        open->depth++;
    }
}

/* The transaction's cursors stay open through all of these. A rollback restores the view. */
static void call_savepoint(input *from, open_txn *open) {
    const uint32_t choice = take_below(from, 8);
    if (open->depth == 0 || (choice < 2 && open->depth < MAX_SAVEPOINTS)) {
        set_savepoint(open);
        return;
    }
    if (choice == 2) {
        CHECK(plausible(pawl_txn_rollback_to(open->txn, open->ended)) != PAWL_OK);
        return;
    }
    const uint32_t at = take_below(from, open->depth);
    const kept_savepoint kept = open->savepoints[at];
    const bool releases = choice == 3;
    if (plausible((releases ? pawl_txn_release
                            : pawl_txn_rollback_to)(open->txn, kept.savepoint)) != PAWL_OK) {
        return;
    }
    const uint32_t depth = at + !releases;
    open->ended = depth < open->depth ? open->savepoints[depth].savepoint : open->ended;
    open->depth = depth;
    if (!releases && kept.view != 0) {
        const uint64_t view = view_of(open->txn);
        CHECK(view == 0 || view == kept.view);
    }
}

void call_on(caller *calling, open_txn *open) {
    if (has_extras() && !take_rarely(calling->from, 3)) {
        extras_call(calling, open->txn);
        return;
    }
    const uint32_t choice = take_below(calling->from, 10 * COMPONENT_COUNT);
    const pawl_component *component = &world_components[choice / 10];
    query_arguments taken;
    switch (choice % 10) {
    case 0:
    case 1:
        call_spawn(calling, open->txn);
        break;
    case 2:
    case 3:
        call_cursor(calling, open, choice / 10);
        break;
    case 4:
        take_query(calling, component, &taken);
        plausible(check_query(open->txn, taken.query));
        break;
    case 5:
        call_find(calling, open->txn, component);
        break;
    default:
        if (choice % 10 == 9 && choice / 10 >= SCRATCH && choice / 10 <= STOCK) {
            call_on_space(calling, open->txn);
        } else if (choice % 10 == 9) {
            call_savepoint(calling->from, open);
        } else {
            call_on_entity(calling, open->txn, component);
        }
    }
}
