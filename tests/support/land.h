/* A schema with space, and shorthand for using it.
 *
 *     Map      pawl_realm, Name, Timer        Rock   Spot, Age: in the null realm
 *     Monster  Place, Spot, Age               Crate  Age: not on the grid
 *     Hero     the same, and it observes */
#ifndef PAWL_TESTS_SUPPORT_LAND_H
#define PAWL_TESTS_SUPPORT_LAND_H

#include "ticks.h"

typedef struct Place {
    pawl_entity map;
} Place;

/* As PLAIN_LAND has it. Other forms have other numbers in `at`. */
typedef struct Spot {
    float at[2];
} Spot;

/* SingleVersion. */
typedef struct Age {
    double seconds;
    int64_t number;
} Age;

typedef struct land_form {
    pawl_type type; /* PAWL_F32, PAWL_F64 or PAWL_I32 */
    uint32_t axes;
    pawl_storage storage;
} land_form;

#define PLAIN_LAND ((land_form){PAWL_F32, 2, PAWL_SINGLE_VERSION})

enum { MAP_CELL = 10, MAP_SIDE = 200 };

/* Puts the schema in the fixture's options, and opens the database. One form is in use at a time.
 */
void declare_land(fixture *test, land_form form);
void open_land(fixture *test, land_form form);
size_t spot_bytes(void);

/* From 0 to MAP_SIDE. */
pawl_realm plain_realm(uint32_t divisor, bool pinned);
pawl_status spawn_at(pawl_txn *txn, const char *archetype, pawl_entity map, const void *spot,
                     int64_t number, pawl_entity *entity);

/* Each of these is a transaction of its own. */
pawl_entity add_map(const fixture *test, pawl_realm value);
void change_map(const fixture *test, pawl_entity map, pawl_realm value);
pawl_entity add_at(const fixture *test, const char *archetype, pawl_entity map, Spot spot);
/* Monsters at random spots of the maps, in random order. `monsters` may be null. */
void strew_monsters(fixture *test, const pawl_entity *maps, size_t map_count, size_t count,
                    pawl_entity *monsters);
uint64_t population_of(const fixture *test, pawl_entity map);
Age age_of(const fixture *test, pawl_entity entity);

/* A query system's body that adds `dt` to the ages, and one to their numbers. */
pawl_status grow_older(pawl_context *context, pawl_run *run);

#endif
