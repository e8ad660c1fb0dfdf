/* Queries give the same answers on every processor, even where one rounding decides them. */
#include "support/land.h"
#include "support/sketch.h"

#include <math.h>

/* The compiler cannot fuse this product with a sum. */
static double rounded_square(double number) {
    volatile double square = number * number;
    return square;
}

static void a_radius_is_compared_without_fused_operations(fixture *test) {
    open_land(test, PLAIN_LAND);
    add_at(test, "Rock", (pawl_entity){0}, (Spot){{0, 0}});
    pawl_txn *txn = begin(test);
    uint32_t decided_by_fusing = 0;
    for (int i = 1; i <= 500; i++) {
        const double x = i / 37.0;
        const double y = (501 - i) / 41.0;
        const double squared = rounded_square(x) + rounded_square(y);
        const double radius = sqrt(squared);
        const bool is_inside = squared <= rounded_square(radius);
        decided_by_fusing += is_inside != (fma(x, x, rounded_square(y)) <= rounded_square(radius));
        const pawl_query query = {.area = PAWL_IN_RADIUS, .center = {x, y}, .radius = radius};
        assert_int_equal(count_of(txn, query), is_inside);
    }
    assert_true(decided_by_fusing > 0);
    roll_back(txn);
}

typedef struct Numbers {
    int64_t i;
    uint64_t u;
    double f;
} Numbers;

typedef struct ordering {
    Numbers stored;
    const char *field;
    pawl_scalar scalar;
    int sign; /* of the field minus the scalar */
} ordering;

static void assert_ordering(const fixture *test, const ordering *pair) {
    pawl_txn *txn = begin(test);
    assert_ok(PAWL_SPAWN(txn, "Row", NULL, PAWL_INITIAL(Numbers, &pair->stored)));
    assert_int_equal(count_where(txn, pair->field, PAWL_LT, pair->scalar), pair->sign < 0);
    assert_int_equal(count_where(txn, pair->field, PAWL_LE, pair->scalar), pair->sign <= 0);
    assert_int_equal(count_where(txn, pair->field, PAWL_EQ, pair->scalar), pair->sign == 0);
    assert_int_equal(count_where(txn, pair->field, PAWL_GE, pair->scalar), pair->sign >= 0);
    assert_int_equal(count_where(txn, pair->field, PAWL_GT, pair->scalar), pair->sign > 0);
    roll_back(txn);
}

static void integers_and_doubles_compare_exactly(fixture *test) {
    const int64_t odd = (INT64_C(1) << 53) + 1; /* the first that no double holds */
    const ordering pairs[] = {{{.i = odd}, "Numbers.i", pawl_float(0x1p53), 1},
                              {{.i = -1}, "Numbers.i", pawl_float(-0.5), -1},
                              {{.i = 3}, "Numbers.i", pawl_float(3), 0},
                              {{.i = INT64_MAX}, "Numbers.i", pawl_float(0x1p63), -1},
                              {{.i = INT64_MAX}, "Numbers.i", pawl_uint(UINT64_C(1) << 63), -1},
                              {{.i = INT64_MIN}, "Numbers.i", pawl_float(-0x1p63), 0},
                              {{.i = INT64_MIN}, "Numbers.i", pawl_float(-INFINITY), 1},
                              {{.u = UINT64_MAX}, "Numbers.u", pawl_float(0x1p64), -1},
                              {{.u = UINT64_C(1) << 63}, "Numbers.u", pawl_float(0x1p63), 0},
                              {{.u = 0}, "Numbers.u", pawl_float(-0.0), 0},
                              {{.u = 0}, "Numbers.u", pawl_float(-0.5), 1},
                              {{.u = 0}, "Numbers.u", pawl_int(-1), 1},
                              {{.f = 0x1p53}, "Numbers.f", pawl_int(odd), -1},
                              {{.f = -0x1p53}, "Numbers.f", pawl_int(-odd), 1},
                              {{.f = 0x1p53}, "Numbers.f", pawl_uint((uint64_t)odd), -1},
                              {{.f = 0x1p63}, "Numbers.f", pawl_int(INT64_MAX), 1},
                              {{.f = -0x1p63}, "Numbers.f", pawl_int(INT64_MIN), 0},
                              {{.f = 0x1p64}, "Numbers.f", pawl_uint(UINT64_MAX), 1}};
    open_as(test, "Numbers versioned i:i64:indexed u:u64:indexed f:f64:indexed; Row = Numbers");
    for (size_t i = 0; i < PAWL_COUNT(pairs); i++) {
        name_variant(test, "pair %zu", i);
        assert_ordering(test, &pairs[i]);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST_UNOPENED(a_radius_is_compared_without_fused_operations),
        TEST_UNOPENED(integers_and_doubles_compare_exactly),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
