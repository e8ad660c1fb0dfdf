/* The command's output of text and numbers, and its progress line. */
#include "support/cli.h"

#include "cli/command.h"
#include "cli/figures.h"
#include "cli/text.h"

#include <float.h>
#include <jansson.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <utf8proc.h>

typedef void writer(FILE *file, const char *text, size_t length);

/* Valid until the next call. */
static const char *written(writer *write_to, const char *text, size_t length) {
    static char result[512];
    result[0] = '\0';
    FILE *file = fmemopen(result, sizeof result, "w");
    assert_non_null(file);
    write_to(file, text, length);
    assert_int_equal(fclose(file), 0);
    return result;
}

#define assert_writes(write_to, text, expected) \
    assert_string_equal(written(write_to, text, sizeof(text) - 1), expected)

#define RIGHT_TO_LEFT_OVERRIDE "\xe2\x80\xae"

static void a_terminal_is_shown_what_it_would_obey(fixture *test) {
    (void)test;
    assert_writes(write_visible, "Zoë 剣士 🐉", "Zoë 剣士 🐉");
    assert_writes(write_visible, "\033[2J\a\r\n\t\0\x7f", "\\x1b[2J\\x07\\r\\n\\t\\x00\\x7f");
    assert_writes(write_visible, "\xc2\x9b" RIGHT_TO_LEFT_OVERRIDE "\xe2\x80\xac",
                  "\\u009b\\u202e\\u202c");
    /* Too long a form, a surrogate, beyond Unicode, and cut short. */
    assert_writes(write_visible, "\xc0\x9b", "\\xc0\\x9b");
    assert_writes(write_visible, "\xed\xa0\x80", "\\xed\\xa0\\x80");
    assert_writes(write_visible, "\xf4\x90\x80\x80", "\\xf4\\x90\\x80\\x80");
    assert_string_equal(written(write_visible, "剣", 2), "\\xe5\\x89");

    const struct {
        const char *text;
        size_t width;
    } widths[] = {{"", 0}, {"Zoë", 3}, {"e\xcc\x88", 1}, {"剣士", 4}, {"🐉", 2}, {"\033\n\xff", 10}};
    for (size_t i = 0; i < PAWL_COUNT(widths); i++) {
        assert_int_equal(visible_width(widths[i].text, strlen(widths[i].text)), widths[i].width);
    }
}

static void every_invisible_character_is_escaped(fixture *test) {
    static const int32_t ranges[][2] = {{0x1, 0x1f},      {0x7f, 0x9f},      {0xad, 0xad},
                                        {0x61c, 0x61c},   {0x200b, 0x200b},  {0x200e, 0x200f},
                                        {0x2028, 0x202e}, {0x2060, 0x206f},  {0xfeff, 0xfeff},
                                        {0xfff9, 0xfffb}, {0xe0020, 0xe007f}};
    for (size_t i = 0; i < PAWL_COUNT(ranges); i++) {
        for (int32_t code = ranges[i][0]; code <= ranges[i][1]; code++) {
            name_variant(test, "U+%04X", (unsigned)code);
            char text[5] = "";
            const size_t length = (size_t)utf8proc_encode_char(code, (uint8_t *)text);
            const char *shown = written(write_visible, text, length);
            assert_int_equal(shown[0], '\\');
            assert_int_equal(visible_width(text, length), strlen(shown));
            const char *json = written(write_json_string, text, length);
            assert_int_equal(json[1], '\\');
            json_t *read = json_loads(json, JSON_DECODE_ANY, NULL);
            assert_non_null(read);
            assert_string_equal(json_string_value(read), text);
            json_decref(read);
        }
    }
    assert_writes(write_visible, "\U000E0041", "\\U000e0041");
    assert_writes(write_visible, "a\u200Cb\u200Dc", "a\u200Cb\u200Dc");
}

static void a_syllable_is_as_wide_as_a_terminal_draws_it(fixture *test) {
    (void)test;
    static const char hangul[] = "\u1112\u1161\u11AB";
    static const char devanagari[] = "\u0915\u093E";
    assert_int_equal(visible_width(hangul, strlen(hangul)), 2);
    assert_int_equal(visible_width(devanagari, strlen(devanagari)), 2);
}

static void any_bytes_make_a_json_string(fixture *test) {
    static const char *const pieces[] = {"a",        "\"",           "\\",   "\n",
                                         "\033",     "\x7f",         "剣",   "🐉",
                                         "\xc2\x85", "\xe2\x80\xa8", "\xff", "\xe5\x89"};
    for (int round = 0; round < 2000; round++) {
        char text[64] = "";
        size_t length = 0;
        for (uint64_t count = dice_below(&test->random, 8); count > 0; count--) {
            length += (size_t)snprintf(text + length, sizeof text - length, "%s",
                                       pieces[dice_below(&test->random, PAWL_COUNT(pieces))]);
        }
        const char *json = written(write_json_string, text, length);
        assert_null(strpbrk(json, "\n\033\x7f\x85\xff"));
        json_t *read = json_loads(json, JSON_DECODE_ANY, NULL);
        json_t *valid = json_string(text);
        assert_non_null(read);
        if (valid != NULL) {
            assert_string_equal(json_string_value(read), text);
        } else {
            assert_contains(json, "\\ufffd");
        }
        json_decref(read);
        json_decref(valid);
    }
}

static void write_raw_cell(FILE *file, const char *text, size_t length) {
    write_csv_cell(file, text, length, 0);
}

static void write_safe_cell(FILE *file, const char *text, size_t length) {
    write_csv_cell(file, text, length, CSV_GUARD_FORMULAS | CSV_VISIBLE);
}

static void cells_and_markup_stay_text(fixture *test) {
    (void)test;
    assert_writes(write_raw_cell, "=1+1", "=1+1");
    assert_writes(write_raw_cell, "", "\"\"");
    assert_writes(write_raw_cell, "a \"b\",\nc", "\"a \"\"b\"\",\nc\"");
    assert_writes(write_raw_cell, "a;b", "\"a;b\"");
    assert_writes(write_safe_cell, "a=b", "a=b");
    assert_writes(write_safe_cell, "=1+1", "'=1+1");
    assert_writes(write_safe_cell, "@SUM(1,2)", "\"'@SUM(1,2)\"");
    assert_writes(write_safe_cell, " -2", "\"' -2\"");
    assert_writes(write_safe_cell, "\tx\033", "\"'\\tx\\x1b\"");
    assert_writes(write_html, "</script><b a='\"'>&\n",
                  "&lt;/script&gt;&lt;b a=&#39;&quot;&#39;&gt;&amp;\\n");
}

static void reals_are_short_and_read_back(fixture *test) {
    assert_string_equal(format_f64(0.1).text, "0.1");
    assert_string_equal(format_f64(0.1 + 0.2).text, "0.30000000000000004");
    assert_string_equal(format_f64(-0.0).text, "-0.0");
    assert_string_equal(format_f64(100).text, "100.0");
    assert_string_equal(format_f64(1e20).text, "1e+20");
    assert_string_equal(format_f64(DBL_TRUE_MIN).text, "5e-324");
    assert_string_equal(format_f64(-INFINITY).text, "-inf");
    assert_string_equal(format_f64(-NAN).text, "nan");
    assert_string_equal(format_f32(0.1F).text, "0.1");
    assert_string_equal(format_f32(16777216.0F).text, "16777216.0");
    for (int round = 0; round < WORKLOAD(20000, 10); round++) {
        const uint64_t bits = dice_below(&test->random, UINT64_MAX);
        double wide;
        float narrow;
        memcpy(&wide, &bits, sizeof wide);
        memcpy(&narrow, &bits, sizeof narrow);
        assert_true(isnan(wide) || strtod(format_f64(wide).text, NULL) == wide);
        assert_true(isnan(narrow) || strtof(format_f32(narrow).text, NULL) == narrow);
        assert_true(isnan(narrow) || (float)strtod(format_f32(narrow).text, NULL) == narrow);
    }
}

static void figures_have_three_digits(fixture *test) {
    (void)test;
    assert_string_equal(count_figure(UINT64_MAX).text, "18,446,744,073,709,551,615");
    assert_string_equal(counted(1, "tick", "ticks").text, "1 tick");
    assert_string_equal(counted(100000, "tick", "ticks").text, "100,000 ticks");
    assert_string_equal(bytes_figure(999).text, "999 B");
    assert_string_equal(bytes_figure(48 << 20).text, "48.0 MiB");
    assert_string_equal(time_figure(9996).text, "10.0 µs");
    assert_string_equal(time_figure(999600).text, "1.00 ms");
}

/* What a child prints to `channel` as its standard error, in work that has lasted long enough. */
static const char *progress_on(program_output channel) {
    static char shown[256];
    int ends[2];
    open_channel(channel, ends);
    const pid_t child = fork();
    if (child == 0) {
        dup2(ends[1], STDERR_FILENO);
        const pawl_options options = progress_options();
        options.on_progress(NULL, &(pawl_progress){"starting", 0, 4});
        usleep(550000);
        options.on_progress(NULL, &(pawl_progress){"loading", 1, 4});
        report_failure("no %s", "\033luck");
        _exit(0);
    }
    close(ends[1]);
    FILE *file = fdopen(ends[0], "r");
    assert_non_null(fgets(shown, sizeof shown, file));
    assert_int_equal(await_exit(child), 0);
    fclose(file);
    return shown;
}

static void progress_is_for_terminals_and_gives_way_to_errors(fixture *test) {
    (void)test;
    assert_string_equal(progress_on(OUTPUT_TERMINAL),
                        "\rloading  25% [######                  ]\033[K"
                        "\r\033[Kpawl: no \\x1bluck\r\n");
    assert_string_equal(progress_on(OUTPUT_PIPE), "pawl: no \\x1bluck\n");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST_UNOPENED(a_terminal_is_shown_what_it_would_obey),
        TEST_UNOPENED(every_invisible_character_is_escaped),
        TEST_UNOPENED(a_syllable_is_as_wide_as_a_terminal_draws_it),
        TEST_UNOPENED(any_bytes_make_a_json_string),
        TEST_UNOPENED(cells_and_markup_stay_text),
        TEST_UNOPENED(reals_are_short_and_read_back),
        TEST_UNOPENED(figures_have_three_digits),
        TEST_UNOPENED(progress_is_for_terminals_and_gives_way_to_errors),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
