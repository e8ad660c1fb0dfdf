#include "db/schema/key_range.h"

#include "os/base/vector.h"

#include "db/schema/key_text.h"
#include <math.h>

SPECIALISED uint64_t select_all(pawl_type type, key_range keys, const uint8_t *first,
                                size_t stride) {
    uint8_t flags[64];
    for (size_t row = 0; row < 64; row++) {
        flags[row] = key_of_bytes(type, first + row * stride) - keys.low <= keys.high - keys.low;
    }
    return bits_of_flags(flags);
}

SPECIALISED uint64_t select_typed(pawl_type type, size_t size, key_range keys, const uint8_t *first,
                                  size_t stride, uint64_t rows) {
    if (rows == UINT64_MAX) {
        /* A column of bare numbers gets a loop of its own, with plain loads. */
        return stride == size && size >= sizeof(float) ? select_all(type, keys, first, size)
                                                       : select_all(type, keys, first, stride);
    }
    uint64_t selected = 0;
    for (; rows != 0; rows &= rows - 1) {
        const size_t row = (size_t)__builtin_ctzll(rows);
        selected |=
            (uint64_t)(key_of_bytes(type, first + row * stride) - keys.low <= keys.high - keys.low)
            << row;
    }
    return selected;
}

#define SELECT_CASE(code, Type, convert) \
    case code:                           \
        return select_typed(code, sizeof(Type), keys, values + field->offset, stride, rows);

SPECIALISED uint64_t select_any(const schema_field *field, key_range keys, const uint8_t *values,
                                size_t stride, uint64_t rows) {
    switch (field->type) {
        NUMBER_TYPES(SELECT_CASE)
    default:
        return 0;
    }
}

VECTORISED(uint64_t, select_rows, select_any,
           (const schema_field *field, key_range keys, const uint8_t *values, size_t stride,
            uint64_t rows),
           (field, keys, values, stride, rows))

uint64_t key_range_select(const schema_field *field, key_range keys, const uint8_t *values,
                          size_t stride, uint64_t rows) {
    return keys.low <= keys.high ? select_rows(field, keys, values, stride, rows) : 0;
}

static const key_range no_keys = {1, 0};

/* The field's keys around a number: the greatest that is not above it, and the least not below. */
typedef struct neighbours {
    key_range domain;
    uint64_t below;
    uint64_t above;
    bool has_below;
    bool has_above;
} neighbours;

static double nearest_double(pawl_scalar scalar) {
    if (scalar.kind == PAWL_SCALAR_FLOAT) {
        return scalar.as.f;
    }
    return scalar.kind == PAWL_SCALAR_INT ? (double)scalar.as.i : (double)scalar.as.u;
}

/* Returns 1 if nearest_double rounds the scalar up, -1 if down, and 0 if it is exact. */
static int rounding_of(pawl_scalar scalar) {
    const double nearest = nearest_double(scalar);
    if (scalar.kind == PAWL_SCALAR_FLOAT) {
        return 0;
    }
    if (scalar.kind == PAWL_SCALAR_INT) {
        return nearest >= 0x1p63
                   ? 1
                   : ((int64_t)nearest > scalar.as.i) - ((int64_t)nearest < scalar.as.i);
    }
    return nearest >= 0x1p64
               ? 1
               : ((uint64_t)nearest > scalar.as.u) - ((uint64_t)nearest < scalar.as.u);
}

static neighbours float_neighbours(pawl_scalar scalar) {
    const uint64_t key = key_of_double(nearest_double(scalar));
    const int rounding = rounding_of(scalar);
    return (neighbours){{key_of_double(-INFINITY), key_of_double(INFINITY)},
                        key - (rounding > 0),
                        key + (rounding < 0),
                        true,
                        true};
}

/* `whole` must be an integer that the 64-bit type of that signedness holds. */
static uint64_t key_of_whole(double whole, bool is_signed) {
    return is_signed ? key_of_signed((int64_t)whole) : (uint64_t)whole;
}

static neighbours integer_neighbours(double number, bool is_signed) {
    if (number < (is_signed ? -0x1p63 : 0)) {
        return (neighbours){{0, UINT64_MAX}, 0, 0, false, true};
    }
    if (number >= (is_signed ? 0x1p63 : 0x1p64)) {
        return (neighbours){{0, UINT64_MAX}, UINT64_MAX, UINT64_MAX, true, false};
    }
    return (neighbours){{0, UINT64_MAX},
                        key_of_whole(floor(number), is_signed),
                        key_of_whole(ceil(number), is_signed),
                        true,
                        true};
}

static neighbours neighbours_of(const schema_field *field, pawl_scalar scalar) {
    const bool is_float = field->type == PAWL_F32 || field->type == PAWL_F64;
    const bool is_signed = field->type <= PAWL_I64;
    const bool scalar_is_signed = scalar.kind == PAWL_SCALAR_INT;
    if (!is_float && scalar.kind != PAWL_SCALAR_FLOAT &&
        (is_signed == scalar_is_signed || scalar.as.i >= 0)) {
        const uint64_t key = is_signed ? key_of_signed(scalar.as.i) : scalar.as.u;
        return (neighbours){{0, UINT64_MAX}, key, key, true, true};
    }
    /* An integer that gets here is outside an integer field's range, and stays so when rounded. */
    return is_float ? float_neighbours(scalar)
                    : integer_neighbours(nearest_double(scalar), is_signed);
}

key_range key_range_of(const schema_field *field, pawl_comparison comparison, pawl_scalar scalar) {
    if (scalar.kind == PAWL_SCALAR_FLOAT && isnan(scalar.as.f)) {
        const bool is_float = field->type == PAWL_F32 || field->type == PAWL_F64;
        const bool equals = comparison != PAWL_LT && comparison != PAWL_GT;
        return is_float && equals ? (key_range){UINT64_MAX, UINT64_MAX} : no_keys;
    }
    const neighbours near = neighbours_of(field, scalar);
    const bool exact = near.has_below && near.has_above && near.below == near.above;
    switch (comparison) {
    case PAWL_LT:
        return near.has_below && !(exact && near.below == near.domain.low)
                   ? (key_range){near.domain.low, near.below - exact}
                   : no_keys;
    case PAWL_LE:
        return near.has_below ? (key_range){near.domain.low, near.below} : no_keys;
    case PAWL_GT:
        return near.has_above && !(exact && near.above == near.domain.high)
                   ? (key_range){near.above + exact, near.domain.high}
                   : no_keys;
    case PAWL_GE:
        return near.has_above ? (key_range){near.above, near.domain.high} : no_keys;
    default:
        return exact ? (key_range){near.below, near.above} : no_keys;
    }
}

pawl_status scalar_check(const schema_component *component, const schema_field *field,
                         pawl_scalar *scalar) {
    bool fits = scalar->kind >= PAWL_SCALAR_INT && scalar->kind <= PAWL_SCALAR_FLOAT;
    const char *maker = "pawl_int, pawl_uint or pawl_float";
    if (field->type == PAWL_TEXT) {
        fits = scalar->kind == PAWL_SCALAR_TEXT && scalar->as.text != NULL;
        maker = "pawl_text";
    } else if (field->type == PAWL_LINK) {
        fits = scalar->kind == PAWL_SCALAR_LINK;
        maker = "pawl_link";
    } else if (scalar->kind == PAWL_SCALAR_TEXT && field->values != NULL) {
        const name_view name = name_of(scalar->as.text);
        const enum_value *named =
            name_search(name, field->values, field->value_count, sizeof *named);
        if (named == NULL) {
            return FAIL(
                PAWL_INVALID, "field \"%s.%s\" has no value %s", component->name, field->name,
                scalar_text(PAWL_TEXT, (pawl_scalar){PAWL_SCALAR_TEXT, {.text = name.text}}).text);
        }
        *scalar = (pawl_scalar){PAWL_SCALAR_INT, {.i = named->value}};
        return PAWL_OK;
    }
    return fits ? PAWL_OK
                : FAIL(PAWL_INVALID, "field \"%s.%s\" is %s; compare it with a value from %s",
                       component->name, field->name, type_name(field->type), maker);
}
