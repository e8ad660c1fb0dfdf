/* A world with a field of every kind, and a plain copy of it in ordinary tables.
 *
 *     Beast: Body, Label, Gear     Plant: Body, Label     Keeper: Badge, Mood     Leash: Tie */
#ifndef PAWL_TESTS_SQL_ZOO_H
#define PAWL_TESTS_SQL_ZOO_H

#include "connection.h"

/* Creates it empty, and closes it. */
void create_zoo(fixture *test);

/* Creates it with this many beasts and plants, whose values are the awkward ones, and closes it.
 * Returns the copy, which is made from those values and not by reading the world. */
sqlite3 *populate_zoo(fixture *test, size_t count);

/* What an f32 should read as, found by printing and parsing it. */
double decimal_of(float value);

#endif
