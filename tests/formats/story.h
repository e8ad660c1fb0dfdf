/* What the stored worlds hold. Both have lived one story, and the crashed one is a copy from the
 * middle of its last tick. Once a format is released, these facts must stay true of its files. */
#ifndef PAWL_TESTS_FORMATS_STORY_H
#define PAWL_TESTS_FORMATS_STORY_H

#include "support/sketch.h"

#include <pawl/clients.h>

#include <float.h>

/* Version 1 had an archetype "Ghost" too, whose number 0 is now out of use. */
#define STORY_SCHEMA                                                                            \
    "Every versioned a:i8 b:i16 c:i32:indexed d:i64 e:u8 f:u16 g:u32 h:u64 i:f32 j:f64 k:bool " \
    "l:bytes[2] m:i16[2] n:link; Name versioned text:text[12]:unique; Owner versioned "         \
    "of:link:cascade; Place single at:f32; Bank commit gold:i64:indexed; Aim transient x:i32; " \
    "Hero = Aim Bank Every Name Place; Item = Owner; Mote = Place; "                            \
    "Berth commit sea:link; Spot single x:f32 y:f32; Sea = pawl_realm; "                        \
    "Ship = Berth Spot @Spot.x,Spot.y@Berth.sea@observes"

#define HERO(sequence) ((pawl_entity){(uint64_t)(sequence) << 12 | 1})
#define ITEM(sequence) ((pawl_entity){(uint64_t)(sequence) << 12 | 2})
#define QUEUED_ITEM(sequence) ((pawl_entity){ITEM(sequence).id | 1 << 11})
#define MOTE(sequence) ((pawl_entity){(uint64_t)(sequence) << 12 | 3})
#define SEA(sequence) ((pawl_entity){(uint64_t)(sequence) << 12 | 4})
#define SHIP(sequence) ((pawl_entity){(uint64_t)(sequence) << 12 | 5})

enum {
    STORY_VERSION = 2,
    STORY_TICKS = 4,
    STORY_TICK_NS = 1000,
    STORY_MOTES = 2060, /* of which those from FIRST_LIVING_MOTE on survive, and were moved */
    FIRST_LIVING_MOTE = 2051
};

/* Each hero comes with such a sea and a ship in it, at x = 10 x its number and y = 20. */
static const pawl_realm story_sea = {
    .low = {-8, 0}, .high = {100, 50}, .cell_size = 8, .divisor = 3};

/* A fleet follows in the second sea, at y = 40 and in no order. It is still being sorted at the
 * end. */
enum { STORY_FLEET = 400 };

static inline float story_fleet_x(uint32_t number) {
    return (float)(number * 37 % 100);
}

/* From format 2 on, the fleet drifts off and back, which the log codes, and each tick leaves its
 * number waiting in the queue "news". A client joins in the first tick and never leaves, and the
 * system "door" listens for clients. */
#define STORY_ACCOUNT UINT64_C(0xfedcba9876543210)

static inline pawl_role story_admit(void *user, const void *credentials, size_t size,
                                    uint64_t *account) {
    (void)user, (void)credentials, (void)size;
    *account = STORY_ACCOUNT;
    return PAWL_PLAYER;
}

static const char *const story_names[] = {"Zo\xc3\xab", "Bo"};

/* Hero 1 gets the first values before the last checkpoint, and hero 2 the second after it. */
static const struct {
    const char *name;
    long double of_hero[2];
} story_values[] = {{"Every.a", {INT8_MIN, 1}},
                    {"Every.b", {INT16_MIN, 2}},
                    {"Every.c", {INT32_MIN, 3}},
                    {"Every.d", {INT64_MIN, 4}},
                    {"Every.e", {UINT8_MAX, 5}},
                    {"Every.f", {UINT16_MAX, 6}},
                    {"Every.g", {UINT32_MAX, 7}},
                    {"Every.h", {UINT64_MAX, 8}},
                    {"Every.i", {FLT_MAX, -0.25}},
                    {"Every.j", {DBL_TRUE_MIN, -1e300}},
                    {"Every.k", {1, 0}},
                    {"Every.l[0]", {0xfe, 0}},
                    {"Every.l[1]", {0, 0x80}},
                    {"Every.m[0]", {-1, 9}},
                    {"Every.m[1]", {10, -11}},
                    {"Every.n", {2 << 12 | 1, 1 << 12 | 1}},
                    {"Bank.gold", {1000000007, -12}}};

#endif
