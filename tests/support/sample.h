/* The model test's data: a component with a field of every type, random values that favour the
 * edges, random queries, and a naive judge of what a query matches. */
#ifndef PAWL_TESTS_SUPPORT_SAMPLE_H
#define PAWL_TESTS_SUPPORT_SAMPLE_H

#include "dice.h"

#include <pawl/pawl.h>

/* It has no padding, so two compare by their bytes. */
typedef struct Sample {
    int64_t i64;
    uint64_t u64;
    double f64;
    pawl_entity link;
    uint64_t stamp; /* differs for every value written */
    int32_t i32;
    uint32_t u32;
    float f32;
    uint32_t serial; /* unique in SAMPLE_UNIQUE_PART, where the schema has indexes */
    int16_t i16;
    uint16_t u16;
    int8_t i8;
    uint8_t u8;
    bool flag;
    char text[17];
} Sample;

/* An entity has up to three parts, each a Sample. The archetypes are {0, 1, 2}, {0, 1} and {0}. */
enum { SAMPLE_PARTS = 3, SAMPLE_UNIQUE_PART = 1, SAMPLE_FIELDS = 15, SAMPLE_MAX_FILTERS = 3 };

extern const char *const sample_parts[SAMPLE_PARTS];
extern const char *const sample_archetypes[SAMPLE_PARTS];

typedef struct sample_row {
    pawl_entity entity;
    uint32_t part_count; /* 0: there is no such entity */
    bool enabled[SAMPLE_PARTS];
    Sample values[SAMPLE_PARTS];
} sample_row;

typedef struct sample_schema {
    pawl_field fields[SAMPLE_PARTS][SAMPLE_FIELDS];
    pawl_component components[SAMPLE_PARTS];
    pawl_archetype archetypes[SAMPLE_PARTS];
} sample_schema;

typedef enum sample_role {
    ROLE_NONE,
    ROLE_READS,
    ROLE_WRITES,
    ROLE_WITH,
    ROLE_WITHOUT,
    ROLE_DISABLED,
    ROLE_COUNT
} sample_role;

typedef struct sample_term {
    uint32_t part;
    const pawl_field *field;
    char name[24];
} sample_term;

/* `query` points into the rest, so a sample_query cannot be copied. */
typedef struct sample_query {
    pawl_query query;
    uint32_t part_count; /* of the archetype, or 0 for all */
    sample_role roles[SAMPLE_PARTS];
    sample_term filtered[SAMPLE_MAX_FILTERS];
    sample_term order;
    pawl_filter filters[SAMPLE_MAX_FILTERS];
    char lists[ROLE_COUNT][32];
} sample_query;

void describe_samples(sample_schema *schema, const pawl_storage *storage, bool indexed,
                      pawl_options *options);
Sample random_sample(dice *random, uint64_t stamp);

void random_sample_query(dice *random, bool writes, sample_query *query);
/* One equality on a field that can be indexed. */
void random_sample_lookup(dice *random, sample_query *query);
bool sample_matches(const sample_query *query, const sample_row *row);
/* Negative if an ordered query hands out `left` before `right`. */
int compare_sample_rows(const sample_query *query, const sample_row *left, const sample_row *right);
void print_sample_query(const sample_query *query);

#endif
