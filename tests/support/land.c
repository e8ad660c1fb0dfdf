#include "land.h"

#include <string.h>

static const pawl_field place_fields[] = {PAWL_FIELD(Place, map)};
static const pawl_field age_fields[] = {PAWL_FIELD(Age, seconds), PAWL_FIELD(Age, number)};
static const pawl_field name_fields[] = {PAWL_FIELD_WITH(Name, text, PAWL_UNIQUE)};
static const pawl_field timer_fields[] = {PAWL_FIELD_WITH(Timer, expiry, PAWL_INDEXED),
                                          PAWL_FIELD(Timer, period)};
static pawl_field spot_field;
static pawl_component components[] = {{0},
                                      PAWL_COMPONENT(Place, PAWL_VERSIONED, place_fields),
                                      PAWL_COMPONENT(Age, PAWL_SINGLE_VERSION, age_fields),
                                      PAWL_COMPONENT(Name, PAWL_VERSIONED, name_fields),
                                      PAWL_COMPONENT(Timer, PAWL_VERSIONED, timer_fields)};
static const pawl_archetype archetypes[] = {
    PAWL_ARCHETYPE("Map", "pawl_realm, Name, Timer"),
    {"Monster", "Place, Spot, Age", "Spot.at", "Place.map", false},
    {"Hero", "Place, Spot, Age", "Spot.at", "Place.map", true},
    {"Rock", "Spot, Age", "Spot.at", NULL, false},
    PAWL_ARCHETYPE("Crate", "Age")};

void declare_land(fixture *test, land_form form) {
    spot_field = (pawl_field){"at", form.type, 0, form.axes * (form.type == PAWL_F64 ? 8 : 4), 0};
    components[0] = (pawl_component){"Spot", &spot_field, 1, spot_field.size, form.storage};
    components[1].storage = form.storage == PAWL_VERSIONED ? PAWL_VERSIONED : PAWL_COMMIT_ONLY;
    test->options.components = components;
    test->options.component_count = PAWL_COUNT(components);
    test->options.archetypes = archetypes;
    test->options.archetype_count = PAWL_COUNT(archetypes);
}

void open_land(fixture *test, land_form form) {
    declare_land(test, form);
    open_db(test);
}

size_t spot_bytes(void) {
    return spot_field.size;
}

pawl_realm plain_realm(uint32_t divisor, bool pinned) {
    return (pawl_realm){
        .high = {MAP_SIDE, MAP_SIDE}, .cell_size = MAP_CELL, .divisor = divisor, .pinned = pinned};
}

pawl_status spawn_at(pawl_txn *txn, const char *archetype, pawl_entity map, const void *spot,
                     int64_t number, pawl_entity *entity) {
    const Age age = {0, number};
    const Place place = {map};
    const pawl_initial values[] = {
        PAWL_INITIAL(Age, &age), {"Spot", spot, spot_bytes()}, PAWL_INITIAL(Place, &place)};
    return pawl_txn_spawn(txn, archetype, values, strcmp(archetype, "Rock") == 0 ? 2 : 3, 1,
                          entity);
}

pawl_entity add_map(const fixture *test, pawl_realm value) {
    pawl_entity map;
    pawl_txn *txn = begin(test);
    assert_ok(PAWL_SPAWN(txn, "Map", &map, PAWL_INITIAL(pawl_realm, &value)));
    commit(txn);
    return map;
}

void change_map(const fixture *test, pawl_entity map, pawl_realm value) {
    pawl_txn *txn = begin(test);
    assert_ok(PAWL_WRITE(txn, map, pawl_realm, &value));
    commit(txn);
}

pawl_entity add_at(const fixture *test, const char *archetype, pawl_entity map, Spot spot) {
    pawl_entity entity;
    pawl_txn *txn = begin(test);
    assert_ok(spawn_at(txn, archetype, map, &spot, 0, &entity));
    commit(txn);
    return entity;
}

void strew_monsters(fixture *test, const pawl_entity *maps, size_t map_count, size_t count,
                    pawl_entity *monsters) {
    pawl_txn *txn = begin(test);
    for (size_t i = 0; i < count; i++) {
        Spot spot;
        for (size_t axis = 0; axis < 2; axis++) {
            spot.at[axis] = (float)dice_below(&test->random, MAP_SIDE);
        }
        assert_ok(spawn_at(txn, "Monster", maps[dice_below(&test->random, map_count)], &spot, 0,
                           monsters != NULL ? &monsters[i] : NULL));
    }
    commit(txn);
}

uint64_t population_of(const fixture *test, pawl_entity map) {
    pawl_txn *txn = begin(test);
    const uint64_t count = count_of(txn, (pawl_query){.area = PAWL_IN_REALM, .realm = map});
    roll_back(txn);
    return count;
}

Age age_of(const fixture *test, pawl_entity entity) {
    Age age;
    pawl_txn *txn = begin(test);
    assert_ok(PAWL_READ(txn, entity, Age, &age));
    roll_back(txn);
    return age;
}

pawl_status grow_older(pawl_context *context, pawl_run *run) {
    Age *ages = PAWL_COLUMN_MUT(run, Age);
    for (uint32_t i = 0; i < run->count; i++) {
        ages[i].seconds += context->dt;
        ages[i].number++;
    }
    return PAWL_OK;
}
