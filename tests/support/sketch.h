/* Schemas written as text, and values reached by name, for tests that go through many schemas.
 *
 *     "Wallet versioned gold:i32 name:text[8]:unique; Place single at:f32[2]; Hero = Wallet Place"
 *
 * The modes are versioned, single, transient and commit. A mode may go on with "+singleton" or
 * "+attachable", and the latter with ">Hero,Pet". The flags are indexed, unique, cascade and
 * caseless. "text[]" is unbounded, and "#a,b" or "#a,b:unique" is an index on several fields.
 * "Spot struct x:f32 y:f32" and "Mood enum u8 CALM:0 MAD:1" give types to the parts after them.
 * An archetype may go on with "@position", "@realm" and "@observes", in this order.
 * Fields lie as a C compiler would place them. One sketch is in use at a time. */
#ifndef PAWL_TESTS_SUPPORT_SKETCH_H
#define PAWL_TESTS_SUPPORT_SKETCH_H

#include "fixture.h"

/* Closes the database, and replaces the options' schema. The changes stay. */
void declare(fixture *test, const char *sketch);
void open_as(fixture *test, const char *sketch);
/* Also asserts that the open migrated, and that the files pass a check. */
void migrate_to(fixture *test, const char *sketch);
/* Asserts that a dry run and an open are both refused, and leave the folder as it was. */
void assert_migration_refused(fixture *test, const char *sketch);

/* Copies the list, but not what it points to. */
void set_changes(fixture *test, const pawl_change *changes, size_t count);
#define CHANGES(test, ...)                          \
    set_changes(test, (pawl_change[]){__VA_ARGS__}, \
                sizeof((pawl_change[]){__VA_ARGS__}) / sizeof(pawl_change))

/* The steps of a dry run, a line each. Valid until the next call. */
const char *steps_to(fixture *test, const char *sketch);

/* With every component disabled. */
pawl_entity spawn_bare(const fixture *test, const char *archetype);
void set_enabled(const fixture *test, pawl_entity entity, const char *component, bool enabled);
bool is_enabled(const fixture *test, pawl_entity entity, const char *component);

/* With a value of zeroes. */
void attach_bare(const fixture *test, pawl_entity entity, const char *component);
typedef enum presence { IS_ABSENT, IS_DISABLED, IS_ENABLED } presence;
presence presence_of(const fixture *test, pawl_entity entity, const char *component);

/* `name` is "Component.field" or "Component.field[element]". Setting enables the component, and
 * reading does not need that. A long double holds every number and id exactly. */
void set_number(const fixture *test, pawl_entity entity, const char *name, long double number);
long double number_of(const fixture *test, pawl_entity entity, const char *name);
void set_text(const fixture *test, pawl_entity entity, const char *name, const char *text);
/* Valid until the next call. */
const char *text_of(const fixture *test, pawl_entity entity, const char *name);

/* For unbounded fields, with sizes in bytes. set_text and text_of serve those too. */
void set_contents(const fixture *test, pawl_entity entity, const char *name, const void *contents,
                  size_t size);
void assert_contents(const fixture *test, pawl_entity entity, const char *name,
                     const void *expected, size_t size);

#define assert_number(test, entity, name, expected) \
    assert_true(number_of(test, entity, name) == (long double)(expected))

#endif
