/* A world with every kind of data that format 2 added, and a short story that is lived in it.
 * tests/formats keeps that world's files, so once the format is released, neither may change.
 *
 *     Rider  Knight, Rank, Noble (a tag)      Horse  Rank      Rules  a singleton
 *
 * Burning attaches to riders. Seat, Glow (Transient) and the tag Stunned attach to any entity. */
#ifndef PAWL_TESTS_SUPPORT_SAGA_H
#define PAWL_TESTS_SUPPORT_SAGA_H

#include "support/fixture.h"

PAWL_DEFINE_ENUM(Rarity, COMMON, RARE, (EPIC, 10), (ANCIENT, 11));
PAWL_DEFINE(Point, (float, x), (float, y));
PAWL_DEFINE(Trophy, (Rarity, rarity), (Point, at), PAWL_ARRAY(char, label, 8), (uint64_t, serial),
            PAWL_ARRAY(int16_t, rolls, 2), (bool, is_bound));
PAWL_DEFINE(Knight, (pawl_string, name, PAWL_UNIQUE | PAWL_CASELESS),
            (Rarity, rarity, PAWL_INDEXED), (Point, home), PAWL_ARRAY(Point, camps, 2),
            PAWL_LIST(Trophy, bag), PAWL_LIST(pawl_entity, friends), PAWL_LIST(Rarity, tastes),
            PAWL_LIST(float, marks), (pawl_bytes, crest), (pawl_string, story));
PAWL_DEFINE(Rank, (int32_t, season), (int32_t, points), (double, speed), (uint64_t, big),
            PAWL_ARRAY(char, guild, 8, PAWL_CASELESS), (pawl_string, title));
PAWL_DEFINE(Burning, (int64_t, until, PAWL_INDEXED), (pawl_string, cause));
PAWL_DEFINE(Seat, (int32_t, bench), (int32_t, chair));
PAWL_DEFINE(Glow, (float, strength));
PAWL_DEFINE(Rules, (int32_t, most), (pawl_string, greeting));

/* The archetypes are numbered by their names: Horse, Rider, Rules. */
#define HORSE(sequence) ((pawl_entity){(uint64_t)(sequence) << 12})
#define RIDER(sequence) ((pawl_entity){(uint64_t)(sequence) << 12 | 1})
#define QUEUED_RIDER ((pawl_entity){RIDER(1).id | 1 << 11})

/* Puts the schema in the fixture's options, and opens the database. */
void open_saga(fixture *test);

/* Lives the story in a new world: a part before a checkpoint, a part after it, and two ticks. The
 * last of these queues commands, and then calls `in_last_tick`, if that is not null, with the
 * fixture as its `user`. Arrivals and departures of Burning are left waiting for the system
 * "mourn", and events for "hoard". */
void live_saga(fixture *test, pawl_status (*in_last_tick)(pawl_context *context));

/* Fails unless the open world holds what the story left, with its commands applied. */
void assert_saga(const fixture *test);

/* Runs a tick, and fails unless "mourn" gets the transitions that the story left waiting. */
void assert_saga_transitions(fixture *test);

#endif
