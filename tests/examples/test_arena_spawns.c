/* The arena's --spawns: files as people save them give the same world, and bad ones a message. */
#include "support/program.h"

#include <iconv.h>
#include <stdlib.h>
#include <string.h>

#define NEWT "fen,220,180,0,0,0,0,Bog Newt,3,90,187.5,7,5000,500\n"
#define KING "tor,60,50,40,30,6,25,\"R\u00E9ed \"\"King\"\", \U0001F451\",20,1234567,0,2,0,0\n"
#define PLAIN SPAWNS_HEADER NEWT KING

static file_path write_bytes(const fixture *test, const char *bytes, size_t size) {
    const file_path path = path_within(&test->folder, "spawns.csv");
    FILE *file = fopen(path.text, "wb");
    assert_non_null(file);
    assert_int_equal(fwrite(bytes, 1, size, file), size);
    assert_int_equal(fclose(file), 0);
    return path;
}

static uint64_t hash_of_world(fixture *test, const char *bytes, size_t size) {
    const file_path path = write_bytes(test, bytes, size);
    erase_db(test);
    const program run = run_program(0, ARENA(test, "--spawns", path.text, "--ticks", "0"));
    assert_int_equal(run.done.count, 1);
    return run.done.hash;
}

static void assert_refused(fixture *test, const char *bytes, size_t size, const char *message) {
    name_variant(test, "%s", message);
    const file_path path = write_bytes(test, bytes, size);
    const program run = run_program(1, ARENA(test, "--spawns", path.text, "--ticks", "0"));
    assert_contains(run.errors, path.text);
    assert_contains(run.errors, message);
    assert_int_equal(run.open.count, 0);
    assert_false(path_exists(&test->path));
}

/* The caller frees the result. */
static char *encode(const char *text, const char *encoding, size_t *size) {
    size_t input_left = strlen(text);
    size_t output_left = 4 * input_left;
    char *bytes = malloc(output_left);
    char *input = (char *)text;
    char *output = bytes;
    iconv_t converter = iconv_open(encoding, "UTF-8");
    assert_int_equal(iconv(converter, &input, &input_left, &output, &output_left), 0);
    assert_int_equal(iconv_close(converter), 0);
    *size = (size_t)(output - bytes);
    return bytes;
}

static void every_value_reaches_the_world(fixture *test) {
    const uint64_t hash = hash_of_world(test, PLAIN, strlen(PLAIN));
    assert_ok(pawl_db_open(test->path.text, &(pawl_options){0}, &test->db));
    assert_int_equal(hash_of(test), hash);
    const struct {
        const char *field;
        pawl_scalar value;
        uint64_t count;
    } expected[] = {
        {"Terrain.name", pawl_text("tor"), 1},
        {"Terrain.width", pawl_int(220), 1},
        {"Terrain.height", pawl_int(50), 1},
        {"Brood.monster", pawl_text("R\u00E9ed \"King\", \U0001F451"), 1},
        {"Brood.level", pawl_int(20), 1},
        {"Brood.step_ms", pawl_float(187.5), 1},
        {"Brood.respawn_ms", pawl_int(5000), 1},
        {"Brood.respawn_jitter_ms", pawl_int(500), 1},
        {"Health.points", pawl_int(90), 7},
        {"Health.points", pawl_int(1234567), 2},
        /* A spawn point and its monsters. */
        {"Area.min_x", pawl_int(34), 1 + 2},
        {"Area.min_y", pawl_int(5), 1 + 2},
    };
    pawl_txn *txn = begin(test);
    for (size_t i = 0; i < PAWL_COUNT(expected); i++) {
        name_variant(test, "%s", expected[i].field);
        assert_int_equal(count_where(txn, expected[i].field, PAWL_EQ, expected[i].value),
                         expected[i].count);
    }
    roll_back(txn);
}

static void layouts_give_the_same_world(fixture *test) {
    static const char *const layouts[] = {
        /* A byte-order mark, a title, empty rows, and a hint for a spreadsheet. */
        "\uFEFFsep=,\nSpawns; \"draft, map\n\n" SPAWNS_HEADER ",,,,\n" NEWT "  \n" KING "\n\n",
        /* Semicolons, decimal commas, grouped digits, CRLF and another letter case. */
        "MAP;Map Width;map-height;X;Y;SpreadX;SpreadY;Monster;Level;HP;Step ms;Count;Respawn ms;"
        "Respawn jitter ms\r\n"
        "fen;220;180;0;0;0;0;Bog Newt;3;90;187,5;7;5.000;500,0\r\n"
        "tor;60;50;40;30;6;25;R\u00E9ed \"King\", \U0001F451;20;1.234.567;0;2;0;0\r\n",
        /* Tabs, another order, extra columns, padding, CR, and no line end at the end. */
        "count\tnote\tmap\tmap_width\tmap_height\tx\ty\tspread_x\tspread_y\tmonster\tlevel\thp\t"
        "step_ms\trespawn_jitter_ms\t respawn_ms \t\r"
        "+7\t\"two\rlines\"\t fen\u00A0\t220\t180\t0\t0\t0\t0\t\"Bog Newt\" \t3\t90\t1.875E+02\t"
        "500\t5 000\t\r"
        "2.0\t\ttor\t60\t50\t40\t30\t6\t25\tR\u00E9ed \"King\", \U0001F451\t20\t1,234,567\t0\t0\t0",
    };
    const uint64_t plain = hash_of_world(test, PLAIN, strlen(PLAIN));
    for (size_t i = 0; i < PAWL_COUNT(layouts); i++) {
        name_variant(test, "layout %zu", i);
        assert_int_equal(hash_of_world(test, layouts[i], strlen(layouts[i])), plain);
    }
    const char *const other = SPAWNS_HEADER NEWT NEWT KING;
    const uint64_t two_newts = hash_of_world(test, other, strlen(other));
    assert_int_not_equal(two_newts, plain);
    const char *const shouted =
        SPAWNS_HEADER NEWT "FEN,220,180,0,0,0,0,Bog Newt,3,90,187.5,7,5000,500\n" KING;
    assert_int_equal(hash_of_world(test, shouted, strlen(shouted)), two_newts);
}

static void encodings_give_the_same_world(fixture *test) {
    /* Long enough that characters straddle the reader's chunks. */
    enum { ROWS = 1500 };
    static char text[sizeof "\uFEFF" SPAWNS_HEADER + ROWS * sizeof KING];
    char *end = stpcpy(text, "\uFEFF" SPAWNS_HEADER);
    for (uint32_t i = 0; i < ROWS; i++) {
        end = stpcpy(end, KING);
    }
    const uint64_t plain = hash_of_world(test, text, strlen(text));
    const struct {
        const char *name;
        bool marked;
    } encodings[] = {{"UTF-16LE", true},
                     {"UTF-16BE", true},
                     {"UTF-16LE", false},
                     {"UTF-16BE", false},
                     {"UTF-32LE", true}};
    for (size_t i = 0; i < PAWL_COUNT(encodings); i++) {
        name_variant(test, "encoding %zu", i);
        size_t size = 0;
        char *bytes = encode(text + (encodings[i].marked ? 0 : 3), encodings[i].name, &size);
        if (encodings[i].marked) {
            assert_int_equal(hash_of_world(test, bytes, size), plain);
        } else {
            erase_db(test);
            assert_refused(test, bytes, size, "use --encoding UTF-16LE or UTF-16BE");
        }
        const file_path path = write_bytes(test, bytes, size);
        erase_db(test);
        const program named = run_program(
            0, ARENA(test, "--spawns", path.text, "--ticks", "0", "--encoding", encodings[i].name));
        assert_int_equal(named.done.hash, plain);
        free(bytes);
    }
    assert_contains(run_program(2, ARENA(test, "--encoding", "runes")).errors,
                    "--encoding \"runes\" is unknown");
    assert_contains(run_program(2, ARENA(test, "--encoding", "")).errors,
                    "--encoding \"\" is unknown");
}

static void a_bad_row_is_named_by_line_and_column(fixture *test) {
    static const char *const cases[][2] = {
        {"fen,220,180,0,0,0,0,Rat,3,lots,200,7,0,0", "column 10 (hp): \"lots\" is not a number"},
        {"fen,220,180,0,0,0,0,Rat,3,12 34,200,7,0,0", "column 10 (hp): \"12 34\" is not a number"},
        {"fen,220,180,0,0,0,0,Rat,3,9,nan,7,0,0", "column 11 (step_ms): \"nan\" is not a number"},
        {"fen,220,180,0,0,0,0,Rat,3,\033[2J,200,7,0,0", "column 10 (hp): \"?[2J\" is not"},
        /* Other rows have a decimal point, and this one a decimal comma. */
        {"fen,220,180,0,0,0,0,Rat,3,\"1,234\",\"2,5\",7,0,0", "column 10 (hp): \"1,234\" is ambig"},
        {"fen,220,180,0,0,0,0,Rat,3,9,200,7,5.000,0", "column 13 (respawn_ms): \"5.000\" is ambig"},
        {"fen,220,180,0,0,0,0,Rat,3,9,200,2.5,0,0", "column 12 (count): \"2.5\" is not a whole"},
        {"fen,220,180,0,0,0,0,Rat,3,9,200,-1,0,0", "column 12 (count): \"-1\" is out of range"},
        {"fen,220,180,0,0,0,0,Rat,3,9,1e999,1,0,0", "column 11 (step_ms): \"1e999\" is out of"},
        {"fen,220,180,0,0,0,0,Rat,3,18446744073709551617,200,7,0,0",
         "column 10 (hp): \"18446744073709551617\" is out of range"},
        {"fen,220,180,220,9,0,0,Rat,3,9,200,7,0,0",
         "column 4 (x): \"220\" is out of range: use 0 to 219"},
        {"fen,220,181,0,0,0,0,Rat,3,9,200,7,0,0", "column 3 (map_height): this map is 220 by 181"},
        {"fen,220,180,0,0,0,0,Rat,3,9,200,1000000,0,0", "column 12 (count): the table has more"},
        {"fen,220,180,0,0,0,0,,3,9,200,7,0,0", "column 8 (monster): the cell is empty"},
        {"fen,220,180,0,0,0,0,R\xE9t,3,9,200,7,0,0", "column 8 (monster): \"R?t\" is not UTF-8"},
        {"the-long-fen-beyond-the-old-tors,9,9,0,0,0,0,Rat,3,9,200,7,0,0",
         "column 1 (map): \"the-long-fen-beyond-the-old-tors\" is too long: 32 bytes, where 31"},
        {"fen,220,180,0,0,0,0,Rat,3", "column 10 (hp): the row ends before this column"},
        {"fen,220,180,0,0,0,0,Rat,3,9,187,5,7,0,0", "column 15: the row has more cells"},
        {"fen,220,180,0,0,0,0,\"Rat,3,9,200,7,0,0", "column 8 (monster): the quote that opens"},
        {"fen,220,180,0,0,0,0,\"Rat\"s,3,9,200,7,0,0", "column 8 (monster): text follows"},
    };
    for (size_t i = 0; i < PAWL_COUNT(cases); i++) {
        char text[512];
        char message[256];
        snprintf(text, sizeof text, "Title\r\n" SPAWNS_HEADER "\n" NEWT "%s\n" NEWT, cases[i][0]);
        snprintf(message, sizeof message, "line 5, %s", cases[i][1]);
        assert_refused(test, text, strlen(text), message);
    }
}

#define ASSERT_REFUSED(test, literal, message) \
    assert_refused(test, literal, sizeof(literal) - 1, message)

static void a_bad_file_is_refused(fixture *test) {
    ASSERT_REFUSED(test, "", "line 1, column 1: found no header; it needs the columns map, ");
    ASSERT_REFUSED(test, NEWT, "line 1, column 1: found no header");
    ASSERT_REFUSED(test, SPAWNS_HEADER, "line 1, column 12 (count): the table has no monsters");
    ASSERT_REFUSED(test, "hp," PLAIN, "line 1, column 1: \"hp\" heads both this column and column");
    ASSERT_REFUSED(test,
                   "\nmap,map_width,map_height,x,y,spread_x,spread_y,monster,level,health,step_ms,"
                   "count,respawn_ms,respawn_jitter_ms\n" NEWT,
                   "line 2, column 10: the header has no column named hp\n");
    /* A decimal comma pushes a number into the empty note. */
    ASSERT_REFUSED(test,
                   "map,map_width,map_height,x,y,spread_x,spread_y,monster,level,hp,step_ms,count,"
                   "respawn_ms,respawn_jitter_ms,note\n"
                   "fen,9,9,0,0,0,0,Rat,3,9,200,7,0,0,\nfen,9,9,0,0,0,0,Rat,3,9,187,5,7,0,0,\n",
                   "line 3, column 16: the row has more cells");
    ASSERT_REFUSED(test, PLAIN "fen,22\0", "line 4, column 2 (map_width): a zero byte");
    ASSERT_REFUSED(test, "PK\3\4\24\0", "line 1, column 1: this is a workbook");

    size_t size = 0;
    char *bytes = encode("\uFEFF" PLAIN, "UTF-16LE", &size);
    assert_refused(test, bytes, size - 1, "line 3, column 14 (respawn_jitter_ms): the UTF-16");
    free(bytes);

    static char endless[2 << 20] = SPAWNS_HEADER;
    memset(endless + strlen(SPAWNS_HEADER), 'a', sizeof endless - strlen(SPAWNS_HEADER));
    assert_refused(test, endless, sizeof endless, "line 2, column 1 (map): the line is longer");

    const file_path missing = path_within(&test->folder, "missing.csv");
    assert_contains(run_program(1, ARENA(test, "--spawns", missing.text)).errors,
                    "missing.csv: No such file");
    assert_contains(run_program(1, ARENA(test, "--spawns", test->folder.text)).errors,
                    "Is a directory");
    assert_false(path_exists(&test->path));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST_UNOPENED(every_value_reaches_the_world),
        TEST_UNOPENED(layouts_give_the_same_world),
        TEST_UNOPENED(encodings_give_the_same_world),
        TEST_UNOPENED(a_bad_row_is_named_by_line_and_column),
        TEST_UNOPENED(a_bad_file_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
