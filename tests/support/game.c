#include "game.h"

#include "check.h"

#include <stdio.h>

static const pawl_field amount_fields[] = {{"amount", PAWL_I64, 0, sizeof(int64_t), 0}};
static const pawl_field indexed_fields[] = {{"amount", PAWL_I64, 0, sizeof(int64_t), PAWL_INDEXED}};
static const pawl_field name_fields[] = {PAWL_FIELD_WITH(Name, text, PAWL_UNIQUE)};
static const pawl_field cascade_fields[] = {PAWL_FIELD_WITH(Owner, entity, PAWL_CASCADE)};
static const pawl_field rival_fields[] = {PAWL_FIELD_WITH(Rival, entity, PAWL_INDEXED)};
static const pawl_field timer_fields[] = {PAWL_FIELD_WITH(Timer, expiry, PAWL_INDEXED),
                                          PAWL_FIELD(Timer, period)};
static const pawl_field blob_fields[] = {PAWL_BYTES_FIELD(Blob, bytes)};

static const pawl_component components[] = {
    {"Wallet", indexed_fields, 1, sizeof(int64_t), PAWL_VERSIONED},
    {"Bank", indexed_fields, 1, sizeof(int64_t), PAWL_COMMIT_ONLY},
    {"Health", indexed_fields, 1, sizeof(int64_t), PAWL_SINGLE_VERSION},
    {"Mana", amount_fields, 1, sizeof(int64_t), PAWL_SINGLE_VERSION},
    {"Threat", indexed_fields, 1, sizeof(int64_t), PAWL_TRANSIENT},
    PAWL_COMPONENT(Name, PAWL_VERSIONED, name_fields),
    PAWL_COMPONENT(Owner, PAWL_VERSIONED, cascade_fields),
    PAWL_COMPONENT(Anchor, PAWL_VERSIONED, cascade_fields),
    PAWL_COMPONENT(Rival, PAWL_VERSIONED, rival_fields),
    PAWL_COMPONENT(Timer, PAWL_VERSIONED, timer_fields),
    {"Cooldown", timer_fields, PAWL_COUNT(timer_fields), sizeof(Timer), PAWL_SINGLE_VERSION},
    PAWL_COMPONENT(Blob, PAWL_VERSIONED, blob_fields),
};

static const pawl_archetype archetypes[] = {
    PAWL_ARCHETYPE("Player", "Wallet, Bank, Health, Mana, Threat, Name, Rival"),
    PAWL_ARCHETYPE("Item", "Wallet, Name, Owner, Anchor"),
    PAWL_ARCHETYPE("Alarm", "Timer, Wallet"),
    PAWL_ARCHETYPE("Spell", "Cooldown, Wallet"),
    PAWL_ARCHETYPE("Chest", "Blob"),
};

pawl_options game_schema(void) {
    return (pawl_options){.components = components,
                          .component_count = PAWL_COUNT(components),
                          .archetypes = archetypes,
                          .archetype_count = PAWL_COUNT(archetypes)};
}

pawl_status spawn_player(pawl_txn *txn, int64_t amount, pawl_entity *player) {
    static const char *const names[] = {AMOUNT_COMPONENTS};
    pawl_initial values[PAWL_COUNT(names)];
    for (size_t i = 0; i < PAWL_COUNT(names); i++) {
        values[i] = (pawl_initial){names[i], &amount, sizeof amount};
    }
    return pawl_txn_spawn(txn, "Player", values, PAWL_COUNT(values), 1, player);
}

pawl_status spawn_item(pawl_txn *txn, pawl_entity owner, pawl_entity *item) {
    return PAWL_SPAWN(txn, "Item", item, PAWL_INITIAL(Owner, &(Owner){owner}));
}

pawl_status spawn_named(pawl_txn *txn, const char *archetype, Name name, pawl_entity *entity) {
    return PAWL_SPAWN(txn, archetype, entity, PAWL_INITIAL(Name, &name));
}

pawl_status read_amount(pawl_txn *txn, pawl_entity entity, const char *component, int64_t *amount) {
    return pawl_txn_read(txn, entity, component, amount, sizeof *amount);
}

pawl_status write_amount(pawl_txn *txn, pawl_entity entity, const char *component, int64_t amount) {
    return pawl_txn_write(txn, entity, component, &amount, sizeof amount);
}

pawl_status add_amount(pawl_txn *txn, pawl_entity entity, const char *component, int64_t change) {
    int64_t amount = 0;
    PAWL_TRY(read_amount(txn, entity, component, &amount));
    return write_amount(txn, entity, component, amount + change);
}

pawl_status sum_amounts(pawl_txn *txn, const char *component, int64_t *sum) {
    pawl_cursor *cursor = NULL;
    PAWL_TRY(pawl_cursor_open(txn, &(pawl_query){.reads = component}, &cursor));
    *sum = 0;
    for (pawl_run *run; (run = pawl_cursor_next(cursor)) != NULL;) {
        const int64_t *amounts = pawl_run_column(run, component, sizeof(int64_t));
        for (uint32_t i = 0; i < run->count; i++) {
            *sum += amounts[i];
        }
    }
    return pawl_cursor_close(cursor);
}

void raise_column(pawl_run *run, const char *component) {
    int64_t *amounts = pawl_run_column_mut(run, component, sizeof(int64_t));
    for (uint32_t i = 0; i < run->count; i++) {
        amounts[i]++;
    }
}

pawl_status raise_each(pawl_context *context, pawl_run *run) {
    raise_column(run, context->user);
    return PAWL_OK;
}

int64_t amount_of(pawl_txn *txn, pawl_entity entity, const char *component) {
    int64_t amount = 0;
    assert_ok(read_amount(txn, entity, component, &amount));
    return amount;
}

bool sees(pawl_txn *txn, pawl_entity entity) {
    const char *archetype = NULL;
    assert_ok(pawl_txn_archetype(txn, entity, &archetype));
    return archetype != NULL;
}

uint64_t count_of(pawl_txn *txn, pawl_query query) {
    uint64_t planned = 0;
    uint64_t scanned = 0;
    assert_ok(pawl_query_count(txn, &query, &planned));
    query.no_index = true;
    assert_ok(pawl_query_count(txn, &query, &scanned));
    assert_int_equal(planned, scanned);
    return scanned;
}

uint64_t count_where(pawl_txn *txn, const char *field, pawl_comparison comparison,
                     pawl_scalar value) {
    const pawl_filter filter = {field, comparison, value};
    return count_of(txn, (pawl_query){.filters = &filter, .filter_count = 1});
}

uint64_t count_of_amount(pawl_txn *txn, const char *component, int64_t amount) {
    char field[PAWL_MAX_NAME_BYTES + sizeof ".amount"];
    (void)snprintf(field, sizeof field, "%s.amount", component);
    return count_where(txn, field, PAWL_EQ, pawl_int(amount));
}

pawl_cursor *open_cursor(pawl_txn *txn, pawl_query query) {
    pawl_cursor *cursor = NULL;
    assert_ok(pawl_cursor_open(txn, &query, &cursor));
    return cursor;
}

size_t collect(pawl_txn *txn, pawl_query query, pawl_entity *entities, size_t capacity) {
    pawl_cursor *cursor = open_cursor(txn, query);
    size_t count = 0;
    for (const pawl_run *run; (run = pawl_cursor_next(cursor)) != NULL;) {
        assert_in_range(run->count, 1, PAWL_MAX_RUN_ROWS);
        assert_true(count + run->count <= capacity);
        for (uint32_t i = 0; i < run->count; i++) {
            entities[count++] = run->entities[i];
        }
    }
    assert_ok(pawl_cursor_close(cursor));
    return count;
}
