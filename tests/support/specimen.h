/* A schema with every type, mode and flag, as structs and as JSON.
 *
 *     Hero   Stats          Thing  Bond, Loose, Scratch, Stats, Wide */
#ifndef PAWL_TESTS_SUPPORT_SPECIMEN_H
#define PAWL_TESTS_SUPPORT_SPECIMEN_H

#include <pawl/pawl.h>

typedef struct Stats {
    char name[16]; /* unique */
    int32_t level; /* indexed */
    double speed;
} Stats;

/* Commit-only. */
typedef struct Wide {
    int8_t i8;
    int16_t i16;
    uint8_t u8;
    uint16_t u16;
    uint32_t u32;
    int64_t i64;
    uint64_t u64;
    float f32;
    bool flag;
    uint8_t blob[3]; /* bytes */
    double reals[2];
    int16_t trio[3];
} Wide;

/* SingleVersion. */
typedef struct Loose {
    char note[4];
    bool lit;
} Loose;

typedef struct Bond {
    pawl_entity owner; /* cascades */
    pawl_entity rival;
} Bond;

/* Transient. */
typedef struct Scratch {
    uint32_t level;
} Scratch;

pawl_options specimen_schema(void);
/* As `pawl schema` prints it. */
extern const char specimen_json[];

#endif
