#include "db/schema/key_range.h"

#include <float.h>
#include <math.h>

_Static_assert(LDBL_MANT_DIG >= 64, "exact comparisons hold any 64-bit integer in a long double");

SPECIALISED uint64_t select_typed(pawl_type type, key_range keys, const uint8_t *first,
                                  size_t stride, uint64_t rows) {
    const uint64_t width = keys.high - keys.low;
    uint64_t selected = 0;
    if (rows == UINT64_MAX) {
#pragma GCC unroll 8
        for (size_t row = 64; row > 0; row--) {
            selected =
                2 * selected + (key_of_bytes(type, first + (row - 1) * stride) - keys.low <= width);
        }
        return selected;
    }
    for (; rows != 0; rows &= rows - 1) {
        const size_t row = (size_t)__builtin_ctzll(rows);
        selected |= (uint64_t)(key_of_bytes(type, first + row * stride) - keys.low <= width) << row;
    }
    return selected;
}

#define SELECT_CASE(code, Type, convert) \
    case code:                           \
        return select_typed(code, keys, values + field->offset, stride, rows);

uint64_t key_range_select(const schema_field *field, key_range keys, const uint8_t *values,
                          size_t stride, uint64_t rows) {
    if (keys.low > keys.high) {
        return 0;
    }
    switch (field->type) {
        NUMBER_TYPES(SELECT_CASE)
    default:
        return 0;
    }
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

static neighbours float_neighbours(long double number) {
    const double nearest = (double)number;
    const uint64_t key = key_of_double(nearest);
    return (neighbours){{key_of_double(-INFINITY), key_of_double(INFINITY)},
                        key - (nearest > number),
                        key + (nearest < number),
                        true,
                        true};
}

static neighbours integer_neighbours(long double number, bool is_signed) {
    const long double least = is_signed ? (long double)INT64_MIN : 0;
    const long double most = is_signed ? (long double)INT64_MAX : (long double)UINT64_MAX;
    const long double inside = fminl(fmaxl(number, least), most);
    return (neighbours){{0, UINT64_MAX},
                        (uint64_t)(floorl(inside) - least),
                        (uint64_t)(ceill(inside) - least),
                        number >= least,
                        number <= most};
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
    long double number = scalar_is_signed ? (long double)scalar.as.i : (long double)scalar.as.u;
    number = scalar.kind == PAWL_SCALAR_FLOAT ? scalar.as.f : number;
    return is_float ? float_neighbours(number) : integer_neighbours(number, is_signed);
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
                         pawl_scalar scalar) {
    bool fits = scalar.kind >= PAWL_SCALAR_INT && scalar.kind <= PAWL_SCALAR_FLOAT;
    const char *maker = "pawl_int, pawl_uint or pawl_float";
    if (field->type == PAWL_TEXT) {
        fits = scalar.kind == PAWL_SCALAR_TEXT && scalar.as.text != NULL;
        maker = "pawl_text";
    } else if (field->type == PAWL_LINK) {
        fits = scalar.kind == PAWL_SCALAR_LINK;
        maker = "pawl_link";
    }
    return fits ? PAWL_OK
                : FAIL(PAWL_INVALID, "field \"%s.%s\" is %s; compare it with a value from %s",
                       component->name, field->name, type_name(field->type), maker);
}
