#include "sample.h"

#include "check.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

_Static_assert(sizeof(Sample) == offsetof(Sample, text) + 17, "a Sample has no padding");
_Static_assert(LDBL_MANT_DIG >= 64, "a long double holds every field's value exactly");

const char *const sample_parts[SAMPLE_PARTS] = {"First", "Second", "Third"};
const char *const sample_archetypes[SAMPLE_PARTS] = {"Single", "Pair", "Triple"};

/* Those that get an index come first. */
static const pawl_field fields[SAMPLE_FIELDS] = {
    PAWL_FIELD(Sample, i8),     PAWL_FIELD(Sample, i16),  PAWL_FIELD(Sample, i32),
    PAWL_FIELD(Sample, i64),    PAWL_FIELD(Sample, u8),   PAWL_FIELD(Sample, u16),
    PAWL_FIELD(Sample, u32),    PAWL_FIELD(Sample, u64),  PAWL_FIELD(Sample, f32),
    PAWL_FIELD(Sample, f64),    PAWL_FIELD(Sample, link), PAWL_FIELD(Sample, text),
    PAWL_FIELD(Sample, serial), PAWL_FIELD(Sample, flag), PAWL_FIELD(Sample, stamp),
};
enum { SERIAL_FIELD = 12, INDEXED_FIELDS = 13 };

void describe_samples(sample_schema *schema, const pawl_storage *storage, bool indexed,
                      pawl_options *options) {
    static const char *const lists[] = {"First", "First Second", "First Second Third"};
    for (size_t part = 0; part < SAMPLE_PARTS; part++) {
        memcpy(schema->fields[part], fields, sizeof fields);
        for (size_t i = 0; indexed && i < INDEXED_FIELDS; i++) {
            const bool unique = part == SAMPLE_UNIQUE_PART && i == SERIAL_FIELD;
            schema->fields[part][i].flags = unique ? PAWL_UNIQUE : PAWL_INDEXED;
        }
        schema->components[part] = (pawl_component){sample_parts[part], schema->fields[part],
                                                    SAMPLE_FIELDS, sizeof(Sample), storage[part]};
        schema->archetypes[part] = (pawl_archetype){sample_archetypes[part], lists[part]};
    }
    options->components = schema->components;
    options->archetypes = schema->archetypes;
    options->component_count = options->archetype_count = SAMPLE_PARTS;
}

/* Near zero or near a power of two where some type ends, on either side of zero. */
static uint64_t random_bits(dice *random) {
    static const unsigned edges[] = {7, 8, 15, 16, 24, 31, 32, 53, 63};
    uint64_t bits = (uint64_t)dice_below(random, 5) - 2;
    if (dice_one_in(random, 2)) {
        bits += UINT64_C(1) << DICE_PICK(random, edges);
    }
    return dice_one_in(random, 4) ? 0 - bits : bits;
}

static double random_real(dice *random) {
    static const double edges[] = {0.0,     -0.0,     NAN,    -NAN,    INFINITY,     -INFINITY,
                                   0.1,     0.1F,     0.5,    -1.5,    FLT_MAX,      -FLT_MAX,
                                   DBL_MAX, -DBL_MAX, 0x1p64, -0x1p64, DBL_TRUE_MIN, -FLT_TRUE_MIN};
    return dice_one_in(random, 2) ? DICE_PICK(random, edges) : (double)(int64_t)random_bits(random);
}

/* The last is too long for the field, and so only for filters. */
static const char *const texts[] = {"",
                                    "a",
                                    "ab",
                                    "b",
                                    "\x7f",
                                    "\xc3\xa9",
                                    "\xf0\x9f\x97\xa1",
                                    "longprefix",
                                    "longpref",
                                    "longprefix-a",
                                    "longprefix-b",
                                    "longprefix-sixte",
                                    "longprefix-sixteen and more"};

Sample random_sample(dice *random, uint64_t stamp) {
    Sample sample = {.stamp = stamp};
    for (size_t i = 0; i < SERIAL_FIELD; i++) {
        const uint64_t bits = random_bits(random);
        if (fields[i].type != PAWL_TEXT) {
            memcpy((char *)&sample + fields[i].offset, &bits, fields[i].size);
        }
    }
    const double real = random_real(random);
    sample.f32 = isfinite(real) && fabs(real) > FLT_MAX ? 1 : (float)real;
    sample.f64 = random_real(random);
    sample.link.id &= INT64_MAX;
    sample.flag = dice_one_in(random, 2);
    sample.serial = (uint32_t)stamp;
    (void)snprintf(sample.text, sizeof sample.text, "%s",
                   texts[dice_below(random, PAWL_COUNT(texts) - 1)]);
    return sample;
}

static pawl_scalar random_scalar(dice *random, pawl_type type) {
    if (type == PAWL_TEXT) {
        return pawl_text(DICE_PICK(random, texts));
    }
    const uint64_t bits = random_bits(random);
    if (type == PAWL_LINK) {
        return pawl_link((pawl_entity){bits & INT64_MAX});
    }
    const pawl_scalar numbers[] = {pawl_int((int64_t)bits), pawl_uint(bits),
                                   pawl_float(random_real(random))};
    return DICE_PICK(random, numbers);
}

static sample_term random_term(dice *random, uint32_t part, size_t field_count) {
    sample_term term = {part, &fields[dice_below(random, field_count)], ""};
    (void)snprintf(term.name, sizeof term.name, "%s.%s", sample_parts[part], term.field->name);
    return term;
}

static void add_filter(dice *random, sample_query *query, sample_term term,
                       pawl_comparison comparison) {
    const size_t next = query->query.filter_count++;
    query->filtered[next] = term;
    query->filters[next] = (pawl_filter){query->filtered[next].name, comparison,
                                         random_scalar(random, term.field->type)};
    query->query.filters = query->filters;
}

static bool is_lucky(pawl_txn *txn, pawl_entity entity, void *unused) {
    (void)txn;
    (void)unused;
    return !dice_one_in(&(dice){entity.id}, 3);
}

static void assign_roles(dice *random, bool writes, sample_query *query) {
    const uint32_t parts = query->part_count > 0 ? query->part_count : SAMPLE_PARTS;
    for (uint32_t part = 0; part < parts; part++) {
        sample_role role = dice_one_in(random, part == 0 ? 3 : 2) ? dice_below(random, ROLE_COUNT)
                           : part == 0                            ? ROLE_WRITES
                                                                  : ROLE_NONE;
        role = role == ROLE_WRITES && !writes ? ROLE_READS : role;
        query->roles[part] = role;
        char *end = strchr(query->lists[role], '\0');
        (void)snprintf(end, sizeof "Second, ", "%s%s", end == query->lists[role] ? "" : ", ",
                       sample_parts[part]);
    }
    const char **lists[ROLE_COUNT] = {NULL,
                                      &query->query.reads,
                                      &query->query.writes,
                                      &query->query.with,
                                      &query->query.without,
                                      &query->query.disabled};
    for (size_t role = ROLE_READS; role < ROLE_COUNT; role++) {
        *lists[role] = query->lists[role][0] != '\0' ? query->lists[role] : NULL;
    }
}

void random_sample_query(dice *random, bool writes, sample_query *query) {
    *query = (sample_query){0};
    if (dice_one_in(random, 3)) {
        query->part_count = 1 + dice_below(random, SAMPLE_PARTS);
        query->query.archetype = sample_archetypes[query->part_count - 1];
    }
    assign_roles(random, writes, query);
    sample_term term = {0};
    const uint32_t filter_count = dice_below(random, SAMPLE_MAX_FILTERS + 1);
    for (uint32_t i = 0; i <= filter_count; i++) {
        /* Keeping the term makes ranges, and orders on a filtered field. */
        if (term.field == NULL || dice_one_in(random, 2)) {
            const uint32_t parts = query->part_count > 0 ? query->part_count : SAMPLE_PARTS;
            const uint32_t part = dice_one_in(random, 2) ? 0 : dice_below(random, parts);
            term = random_term(random, part, SAMPLE_FIELDS);
        }
        if (query->roles[term.part] >= ROLE_WITHOUT) {
            continue;
        }
        if (i < filter_count) {
            add_filter(random, query, term, dice_below(random, PAWL_GE + 1));
        } else if (dice_one_in(random, 2)) {
            query->order = term;
            query->query.order_by = query->order.name;
            query->query.descending = dice_one_in(random, 2);
        }
    }
    query->query.predicate = dice_one_in(random, 5) ? is_lucky : NULL;
    query->query.limit = dice_one_in(random, 4) ? 1 + dice_below(random, 20) : 0;
    query->query.no_index = dice_one_in(random, 4);
}

void random_sample_lookup(dice *random, sample_query *query) {
    *query = (sample_query){0};
    const uint32_t part = dice_below(random, SAMPLE_PARTS);
    add_filter(random, query, random_term(random, part, INDEXED_FIELDS), PAWL_EQ);
}

static pawl_scalar field_value(const sample_term *term, const sample_row *row) {
    const Sample *sample = &row->values[term->part];
    const pawl_scalar values[SAMPLE_FIELDS] = {
        pawl_int(sample->i8),      pawl_int(sample->i16),   pawl_int(sample->i32),
        pawl_int(sample->i64),     pawl_uint(sample->u8),   pawl_uint(sample->u16),
        pawl_uint(sample->u32),    pawl_uint(sample->u64),  pawl_float(sample->f32),
        pawl_float(sample->f64),   pawl_link(sample->link), pawl_text(sample->text),
        pawl_uint(sample->serial), pawl_uint(sample->flag), pawl_uint(sample->stamp)};
    return values[term->field - fields];
}

static long double number_of(pawl_scalar scalar) {
    return scalar.kind == PAWL_SCALAR_INT     ? (long double)scalar.as.i
           : scalar.kind == PAWL_SCALAR_FLOAT ? (long double)scalar.as.f
                                              : (long double)scalar.as.u;
}

static bool is_nan(pawl_scalar scalar) {
    return scalar.kind == PAWL_SCALAR_FLOAT && isnan(scalar.as.f);
}

static int compare_scalars(pawl_scalar left, pawl_scalar right) {
    if (left.kind == PAWL_SCALAR_TEXT) {
        return strcmp(left.as.text, right.as.text);
    }
    if (is_nan(left) || is_nan(right)) {
        return is_nan(left) - is_nan(right);
    }
    return (number_of(left) > number_of(right)) - (number_of(left) < number_of(right));
}

static bool passes(const pawl_filter *filter, pawl_scalar value) {
    if (is_nan(value) != is_nan(filter->value)) {
        return filter->comparison == PAWL_NE;
    }
    const int order = compare_scalars(value, filter->value);
    const bool verdicts[] = {order == 0, order != 0, (order < 0),
                             order <= 0, order > 0,  order >= 0};
    return verdicts[filter->comparison];
}

bool sample_matches(const sample_query *query, const sample_row *row) {
    if (row->part_count == 0 || (query->part_count != 0 && query->part_count != row->part_count)) {
        return false;
    }
    for (uint32_t part = 0; part < SAMPLE_PARTS; part++) {
        const sample_role role = query->roles[part];
        if (role != ROLE_NONE && row->enabled[part] != (role < ROLE_WITHOUT)) {
            return false;
        }
        if (role == ROLE_DISABLED && part >= row->part_count) {
            return false;
        }
    }
    for (size_t i = 0; i < query->query.filter_count; i++) {
        const sample_term *term = &query->filtered[i];
        if (!row->enabled[term->part] || !passes(&query->filters[i], field_value(term, row))) {
            return false;
        }
    }
    return (query->query.order_by == NULL || row->enabled[query->order.part]) &&
           (query->query.predicate == NULL || is_lucky(NULL, row->entity, NULL));
}

int compare_sample_rows(const sample_query *query, const sample_row *left,
                        const sample_row *right) {
    int order =
        compare_scalars(field_value(&query->order, left), field_value(&query->order, right));
    if (order == 0) {
        order = (left->entity.id > right->entity.id) - (left->entity.id < right->entity.id);
    }
    return query->query.descending ? -order : order;
}

void print_sample_query(const sample_query *query) {
    static const char *const signs[] = {"==", "!=", "<", "<=", ">", ">="};
    print_error("query of %u parts: reads [%s] writes [%s] with [%s] without [%s] disabled [%s] "
                "order [%s] descending %d limit %" PRIu64 " no_index %d predicate %d\n",
                query->part_count, query->lists[ROLE_READS], query->lists[ROLE_WRITES],
                query->lists[ROLE_WITH], query->lists[ROLE_WITHOUT], query->lists[ROLE_DISABLED],
                query->order.name, query->query.descending, query->query.limit,
                query->query.no_index, query->query.predicate != NULL);
    for (size_t i = 0; i < query->query.filter_count; i++) {
        const pawl_filter *filter = &query->filters[i];
        const bool is_text = filter->value.kind == PAWL_SCALAR_TEXT;
        print_error("  %s %s %.21Lg%s (kind %d)\n", filter->field, signs[filter->comparison],
                    is_text ? 0 : number_of(filter->value), is_text ? filter->value.as.text : "",
                    filter->value.kind);
    }
}
