/* An f32 reads as its shortest decimal, and every plan agrees with SQLite about that number. */
#include "cli/sql/zoo.h"

#include <float.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

enum { ROWS = 240, ROUNDS = 1500 };

typedef struct {
    float keyed;
    float scanned;
    float pair[2];
} Price;

static void open_shop(fixture *test, uint32_t key_flags) {
    static pawl_field fields[] = {PAWL_FIELD(Price, keyed), PAWL_FIELD(Price, scanned),
                                  PAWL_FIELD(Price, pair)};
    static const pawl_component component = PAWL_COMPONENT(Price, PAWL_VERSIONED, fields);
    static const pawl_archetype archetype = {"Ware", "Price"};
    fields[0].flags = key_flags;
    test->options =
        (pawl_options){&component, 1, &archetype, 1, .log_segment_bytes = SEGMENT_BYTES};
    open_db(test);
}

static float roll_float(dice *random) {
    static const float edges[] = {0,       0.17F,        1e-4F,    1e15F, 0x1p24F,       0x1p53F,
                                  0x1p63F, FLT_TRUE_MIN, FLT_MIN,  1e18F, 7.038531e-26F, FLT_MAX,
                                  1,       0x1p-13F,     INFINITY, NAN};
    const uint32_t bits = (uint32_t)dice_roll(random);
    float value = 0;
    switch (dice_below(random, 4)) {
    case 0:
        value = DICE_PICK(random, edges);
        break;
    case 1:
        value = (float)(bits % 2000) / 100;
        break;
    case 2:
        value = ldexpf((float)bits, (int)dice_below(random, 70) - 48);
        break;
    default:
        memcpy(&value, &bits, sizeof value);
    }
    return dice_one_in(random, 3) ? -value : value;
}

static sqlite3_stmt *compile(sqlite3 *connection, const char *text) {
    sqlite3_stmt *statement = NULL;
    assert_int_equal(sqlite3_prepare_v2(connection, text, -1, &statement, NULL), SQLITE_OK);
    return statement;
}

/* Fills the world and `values`, and returns an ordinary table of the decimals. Many values are
 * equal to the one before, or next to it. */
static sqlite3 *populate_shop(fixture *test, float *values, size_t count) {
    sqlite3 *plain = connect_plain();
    assert_runs(plain, "CREATE TABLE Price (id INTEGER PRIMARY KEY, keyed REAL, scanned REAL)");
    sqlite3_stmt *insert = compile(plain, "INSERT INTO Price VALUES (?1, ?2, ?2)");
    open_shop(test, PAWL_INDEXED);
    pawl_txn *txn = begin(test);
    for (size_t i = 0; i < count; i++) {
        values[i] = roll_float(&test->random);
        if (i > 0 && dice_one_in(&test->random, 3)) {
            values[i] = nextafterf(values[i - 1], i % 3 == 0 ? values[i - 1] : values[i]);
        }
        const float value = isnan(values[i]) ? NAN : values[i];
        const Price price = {value, value, {value, 0.17F}};
        pawl_entity entity;
        assert_ok(
            pawl_txn_spawn(txn, "Ware", &(pawl_initial)PAWL_INITIAL(Price, &price), 1, 1, &entity));
        sqlite3_bind_int64(insert, 1, (int64_t)entity.id);
        sqlite3_bind_double(insert, 2, decimal_of(value));
        assert_int_equal(sqlite3_step(insert), SQLITE_DONE);
        sqlite3_reset(insert);
    }
    commit(txn);
    close_db(test);
    sqlite3_finalize(insert);
    return plain;
}

/* Appends a number at or near a stored value: as a real, a text or an integer. */
static void add_operand(sqlite3_str *text, dice *random, float stored) {
    const double decimal = decimal_of(stored);
    const double near[] = {decimal,
                           decimal,
                           decimal,
                           stored,
                           nextafter(decimal, INFINITY),
                           nextafter(decimal, -INFINITY),
                           ((double)stored + nextafterf(stored, 0)) / 2,
                           decimal * 1e30,
                           decimal * 1e-30};
    const double real = DICE_PICK(random, near);
    char digits[32];
    snprintf(digits, sizeof digits, "%.17g", real);
    if (!isfinite(real)) {
        sqlite3_str_appendall(text, isnan(real) ? "NULL" : real < 0 ? "-9e999" : "9e999");
    } else if (fabs(real) < 9e18 && dice_one_in(random, 4)) {
        sqlite3_str_appendf(text, "%lld", (long long)real + dice_below(random, 3) - 1);
    } else {
        sqlite3_str_appendf(text, dice_one_in(random, 5) ? "'%s'" : "%s", digits);
    }
}

static void add_condition(sqlite3_str *text, dice *random, const float *values) {
    static const char *const forms[] = {"= ?",          "= ?",           "!= ?",           "< ?",
                                        "<= ?",         "> ?",           ">= ?",           "IS ?",
                                        "IN (?, ?, ?)", "NOT IN (?, ?)", "BETWEEN ? AND ?"};
    sqlite3_str_appendall(text, dice_one_in(random, 3) ? "scanned " : "keyed ");
    size_t row = dice_below(random, ROWS);
    for (const char *letter = DICE_PICK(random, forms); *letter != '\0'; letter++) {
        if (*letter == '?') {
            add_operand(text, random, values[row]);
            row = (row + dice_below(random, 2)) % ROWS;
        } else {
            sqlite3_str_appendchar(text, 1, *letter);
        }
    }
}

static void random_comparisons_agree_with_an_ordinary_table(fixture *test) {
    static const char *const orders[] = {"id", "keyed, id", "keyed DESC, id DESC", "scanned, id"};
    float values[ROWS];
    sqlite3 *plain = populate_shop(test, values, ROWS);
    sqlite3 *reader = connect_reader(test);
    const size_t rounds = WORKLOAD(ROUNDS, 6);
    size_t with_rows = 0;
    for (size_t round = 0; round < rounds; round++) {
        sqlite3_str *text = sqlite3_str_new(NULL);
        sqlite3_str_appendall(text, "SELECT id FROM Price WHERE ");
        add_condition(text, &test->random, values);
        if (dice_one_in(&test->random, 4)) {
            sqlite3_str_appendall(text, dice_one_in(&test->random, 2) ? " AND " : " OR ");
            add_condition(text, &test->random, values);
        }
        sqlite3_str_appendf(text, " ORDER BY %s", DICE_PICK(&test->random, orders));
        char *query = sqlite3_str_finish(text);
        with_rows += assert_same_answer(reader, plain, query, true) > 0;
        sqlite3_free(query);
    }
    assert_true(with_rows > rounds / 3);
    assert_same_answer(reader, plain,
                       "SELECT a.id, b.id FROM Price a JOIN Price b ON b.keyed = a.scanned", false);
    assert_same_answer(reader, plain, "SELECT count(*), min(id) FROM Price GROUP BY keyed", false);
    disconnect(reader);
    disconnect(plain);
}

static void every_value_reads_as_its_decimal(fixture *test) {
    static float values[12000];
    const size_t count = WORKLOAD(PAWL_COUNT(values), 6);
    sqlite3 *plain = populate_shop(test, values, count);
    sqlite3 *reader = connect_reader(test);
    /* Adding zero hides the sign of -0.0, which an ordinary table does not keep. */
    assert_int_equal(
        assert_same_answer(reader, plain, "SELECT keyed + 0 FROM Price ORDER BY keyed, id", true),
        count);
    disconnect(reader);
    disconnect(plain);
}

static uint64_t stored_hash(fixture *test) {
    open_db(test);
    const uint64_t hash = hash_of(test);
    close_db(test);
    return hash;
}

static void values_that_are_written_back_keep_their_bits(fixture *test) {
    float values[ROWS];
    disconnect(populate_shop(test, values, ROWS));
    const uint64_t before = stored_hash(test);
    sqlite3 *writer = connect_writer(test);
    assert_runs(writer, "UPDATE Price SET keyed = keyed, scanned = keyed, pair = pair;"
                        "CREATE TABLE kept AS SELECT id, keyed, pair FROM Price WHERE keyed != 0;"
                        "UPDATE Price SET keyed = 3, pair = '[3,3]' WHERE keyed != 0;"
                        "UPDATE Price SET keyed = k.keyed, pair = k.pair FROM kept k "
                        "WHERE k.id = Price.id");
    assert_true(sqlite3_changes(writer) > ROWS / 2);
    disconnect(writer);
    assert_int_equal(stored_hash(test), before);
}

static void a_value_is_found_as_it_was_written(fixture *test) {
    open_shop(test, PAWL_UNIQUE);
    close_db(test);
    sqlite3 *writer = connect_writer(test);
    assert_runs(writer, "INSERT INTO Ware VALUES (NULL, 0.17, 0.17, '[0.17, 19.99]')");
    assert_answer(writer,
                  "SELECT pair FROM Price WHERE keyed = 0.17 AND scanned <= 0.17 AND "
                  "scanned >= '0.17' AND pair ->> 1 = 19.99;"
                  "SELECT id FROM Price WHERE keyed > 0.17 OR scanned != 0.17",
                  "'[0.17,19.99]'\n");
    assert_answer_has(writer, "INSERT INTO Ware (Price_keyed) VALUES (0.17)", "error: ");
    assert_answer(writer, "DELETE FROM Ware WHERE Price_keyed IN (0.17, 0.18); SELECT changes()",
                  "1\n");
    disconnect(writer);
}

int main(void) {
    prefer_folders_in_memory();
    const struct CMUnitTest tests[] = {
        TEST_UNOPENED(a_value_is_found_as_it_was_written),
        TEST_UNOPENED(every_value_reads_as_its_decimal),
        TEST_UNOPENED(random_comparisons_agree_with_an_ordinary_table),
        TEST_UNOPENED(values_that_are_written_back_keep_their_bits),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
