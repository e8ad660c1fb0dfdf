#include "number.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <utf8proc.h>

enum { MAX_CHARACTERS = 127, MAX_EXPONENT_DIGITS = 4, GROUP_DIGITS = 3 };
enum { TYPOGRAPHIC_APOSTROPHE = 0x2019, MINUS_SIGN = 0x2212 };

static const char digit_set[] = "0123456789";

/* The value is `digits` times ten to the power of `exponent`. */
typedef struct {
    char digits[MAX_CHARACTERS + 1];
    size_t digit_count;
    int32_t exponent;
    bool negative;
    DecimalMark shown;
} Decimal;

/* The ASCII character that `code` stands for in a number, or '?' if there is none. Spaces and
 * apostrophes can only group digits, so all of them become ' '. */
static char ascii_form(int32_t code) {
    const utf8proc_property_t *property = utf8proc_get_property(code);
    /* East Asian keyboards type full-width forms. Other compatibility forms do not count, since
     * they would turn a superscript into a digit. */
    if (property->decomp_type == UTF8PROC_DECOMP_TYPE_WIDE) {
        int32_t narrow = 0;
        const utf8proc_ssize_t count = utf8proc_decompose_char(
            code, &narrow, 1, UTF8PROC_DECOMPOSE | UTF8PROC_COMPAT, &(int){0});
        code = count == 1 ? narrow : code;
    }
    if (code == '\'' || code == TYPOGRAPHIC_APOSTROPHE ||
        property->category == UTF8PROC_CATEGORY_ZS) {
        return ' ';
    }
    if (code == MINUS_SIGN) {
        return '-';
    }
    return (char)(code >= 0 && code <= INT8_MAX ? code : '?');
}

/* Spells the number in ASCII. False if it is too long. */
static bool simplify(const char *text, char plain[MAX_CHARACTERS + 1]) {
    for (size_t length = 0; length <= MAX_CHARACTERS; length++) {
        plain[length] = *text;
        if (*text == '\0') {
            return true;
        }
        size_t taken = 1;
        if (*text == '\'' || (uint8_t)*text > INT8_MAX) {
            const Utf8Character character = cell_first_character(text, SIZE_MAX);
            plain[length] = ascii_form(character.code);
            taken = character.length;
        }
        text += taken;
    }
    return false;
}

static size_t take_digits(const char **text, Decimal *decimal) {
    const size_t count = strspn(*text, digit_set);
    memcpy(decimal->digits + decimal->digit_count, *text, count);
    decimal->digit_count += count;
    *text += count;
    return count;
}

/* Takes each further group of thousands, and returns how many there were. */
static size_t take_groups(const char **text, Decimal *decimal) {
    const char mark = **text;
    if (mark == '\0' || strchr(" ,.", mark) == NULL || decimal->digit_count == 0 ||
        decimal->digit_count > GROUP_DIGITS || decimal->digits[0] == '0') {
        return 0;
    }
    size_t groups = 0;
    for (; **text == mark && strspn(*text + 1, digit_set) == GROUP_DIGITS; groups++) {
        ++*text;
        take_digits(text, decimal);
    }
    return groups;
}

static bool take_exponent(const char *text, Decimal *decimal) {
    if (*text != 'e' && *text != 'E') {
        return *text == '\0';
    }
    const char *digits = text + 1 + (text[1] == '+' || text[1] == '-');
    const size_t count = strspn(digits, digit_set);
    if (count == 0 || count > MAX_EXPONENT_DIGITS || digits[count] != '\0') {
        return false;
    }
    decimal->exponent += (int32_t)strtol(text + 1, NULL, 10);
    return true;
}

static DecimalMark mark_of(char character) {
    return character == '.' ? MARK_POINT : (character == ',' ? MARK_COMMA : MARK_UNKNOWN);
}

static NumberStatus parse_decimal(const char *written, DecimalMark mark, Decimal *decimal) {
    char plain[MAX_CHARACTERS + 1] = "";
    if (!simplify(written, plain)) {
        return NUMBER_MALFORMED;
    }
    *decimal = (Decimal){.negative = plain[0] == '-'};
    const char *text = plain + (plain[0] == '-' || plain[0] == '+');
    take_digits(&text, decimal);
    const char group_mark = *text;
    const DecimalMark first = mark_of(group_mark);
    const bool has_two_readings = first != MARK_UNKNOWN && strlen(text) == 1 + GROUP_DIGITS;
    /* Nobody groups the digits before an exponent, so 1.234e5 has one reading. */
    const bool may_group = strpbrk(text, "eE") == NULL && !(has_two_readings && first == mark);
    const size_t groups = may_group ? take_groups(&text, decimal) : 0;
    if (groups > 0 && first != MARK_UNKNOWN) {
        if (has_two_readings && mark == MARK_UNKNOWN) {
            return NUMBER_AMBIGUOUS;
        }
        decimal->shown = first == MARK_POINT ? MARK_COMMA : MARK_POINT;
    }
    if (mark_of(*text) != MARK_UNKNOWN && (groups == 0 || *text != group_mark)) {
        decimal->shown = mark_of(*text++);
        decimal->exponent = -(int32_t)take_digits(&text, decimal);
    }
    return decimal->digit_count > 0 && take_exponent(text, decimal) ? NUMBER_OK : NUMBER_MALFORMED;
}

NumberStatus number_find_mark(const char *text, DecimalMark *mark) {
    Decimal decimal = {0};
    const NumberStatus status =
        strpbrk(text, ".,") != NULL ? parse_decimal(text, MARK_UNKNOWN, &decimal) : NUMBER_OK;
    *mark = status == NUMBER_OK ? decimal.shown : MARK_UNKNOWN;
    return status;
}

static NumberStatus magnitude_of(const Decimal *decimal, uint64_t *sum) {
    const int32_t digit_count = (int32_t)decimal->digit_count;
    const int32_t whole_count = digit_count + decimal->exponent;
    for (int32_t i = 0; i < digit_count || i < whole_count; i++) {
        const int32_t digit = i < digit_count ? decimal->digits[i] - '0' : 0;
        if (i >= whole_count) {
            if (digit != 0) {
                return NUMBER_FRACTIONAL;
            }
        } else if (__builtin_mul_overflow(*sum, 10, sum) ||
                   __builtin_add_overflow(*sum, digit, sum)) {
            return NUMBER_OUT_OF_RANGE;
        }
    }
    return NUMBER_OK;
}

/* Spreadsheets save a number of twelve digits or more as 1.23457E+11, and lose the rest. */
static bool looks_rounded(const Decimal *decimal, uint64_t magnitude) {
    size_t significant = decimal->digit_count;
    while (significant > 0 && decimal->digits[significant - 1] == '0') {
        significant--;
    }
    return decimal->exponent > 0 && significant >= 5 && magnitude >= UINT64_C(100000000000);
}

static bool explain(NumberStatus status, Cause *cause) {
    static const char ambiguous[] =
        "is ambiguous: its mark may group thousands or start decimals; write it without grouping, "
        "or with more or fewer than three decimals";
    static const char *const causes[] = {[NUMBER_MALFORMED] = "is not a number",
                                         [NUMBER_AMBIGUOUS] = ambiguous,
                                         [NUMBER_FRACTIONAL] = "is not a whole number"};
    return cause_set(cause, "%s", causes[status]);
}

bool number_read_integer(const char *text, DecimalMark mark, int64_t least, uint64_t most,
                         uint64_t *bits, Cause *cause) {
    Decimal decimal;
    uint64_t magnitude = 0;
    NumberStatus status = parse_decimal(text, mark, &decimal);
    status = status == NUMBER_OK ? magnitude_of(&decimal, &magnitude) : status;
    if (status == NUMBER_OK) {
        const bool negative = decimal.negative && magnitude > 0;
        if (negative ? least < 0 && magnitude <= 0 - (uint64_t)least
                     : magnitude <= most && (least < 0 || magnitude >= (uint64_t)least)) {
            *bits = negative ? 0 - magnitude : magnitude;
            return !looks_rounded(&decimal, magnitude) ||
                   cause_set(cause,
                             "looks rounded by the program that saved it; write all its digits");
        }
    } else if (status != NUMBER_OUT_OF_RANGE) {
        return explain(status, cause);
    }
    return cause_set(cause, "is out of range: use %" PRId64 " to %" PRIu64, least, most);
}

bool number_read_real(const char *text, DecimalMark mark, bool single, double *value,
                      Cause *cause) {
    Decimal decimal;
    const NumberStatus status = parse_decimal(text, mark, &decimal);
    if (status != NUMBER_OK) {
        return explain(status, cause);
    }
    /* With no decimal mark in it, strtod reads this the same in every locale. */
    char canonical[MAX_CHARACTERS + 16];
    (void)snprintf(canonical, sizeof canonical, "%s%se%" PRId32, decimal.negative ? "-" : "",
                   decimal.digits, decimal.exponent);
    errno = 0;
    *value = single ? strtof(canonical, NULL) : strtod(canonical, NULL);
    /* A denormal sets ERANGE too. */
    const bool is_lost = errno == ERANGE && (isinf(*value) || *value == 0);
    return !is_lost || cause_set(cause, "is out of range for a float of %d bits", single ? 32 : 64);
}
