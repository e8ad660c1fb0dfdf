#include "number.h"

#include <errno.h>
#include <inttypes.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_CHARACTERS = 127, MAX_EXPONENT_DIGITS = 4, GROUP_DIGITS = 3 };

static const char digit_set[] = "0123456789";

/* The value is `digits` times ten to the power of `exponent`. */
typedef struct {
    char digits[MAX_CHARACTERS + 1];
    size_t digit_count;
    int32_t exponent;
    bool negative;
} Decimal;

/* Turns every mark that can only group digits into a space, and the minus sign into ASCII's. */
static bool simplify(const char *text, char plain[MAX_CHARACTERS + 1]) {
    static const struct {
        const char *from;
        char to;
    } spellings[] = {{"'", ' '},      {"\u2019", ' '}, {"\u00A0", ' '},
                     {"\u202F", ' '}, {"\u2009", ' '}, {"\u2212", '-'}};
    for (size_t length = 0; length <= MAX_CHARACTERS; length++) {
        size_t taken = 1;
        plain[length] = *text;
        if (*text == '\0') {
            return true;
        }
        for (size_t i = 0; i < sizeof spellings / sizeof spellings[0]; i++) {
            if (strncmp(text, spellings[i].from, strlen(spellings[i].from)) == 0) {
                plain[length] = spellings[i].to;
                taken = strlen(spellings[i].from);
            }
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

static NumberStatus parse_decimal(const char *written, Decimal *decimal) {
    char plain[MAX_CHARACTERS + 1] = "";
    if (!simplify(written, plain)) {
        return NUMBER_MALFORMED;
    }
    *decimal = (Decimal){.negative = plain[0] == '-'};
    const char *text = plain + (plain[0] == '-' || plain[0] == '+');
    take_digits(&text, decimal);
    const char group_mark = *text;
    /* Nobody groups the digits before an exponent, so 1.234e5 has one reading. */
    const size_t groups = strpbrk(text, "eE") == NULL ? take_groups(&text, decimal) : 0;
    if (groups == 1 && group_mark != ' ' && *text == '\0') {
        return NUMBER_AMBIGUOUS;
    }
    if ((*text == '.' || *text == ',') && (groups == 0 || *text != group_mark)) {
        text++;
        decimal->exponent = -(int32_t)take_digits(&text, decimal);
    }
    return decimal->digit_count > 0 && take_exponent(text, decimal) ? NUMBER_OK : NUMBER_MALFORMED;
}

NumberStatus number_parse_integer(const char *text, int64_t *value) {
    Decimal decimal;
    const NumberStatus status = parse_decimal(text, &decimal);
    if (status != NUMBER_OK) {
        return status;
    }
    const int32_t digit_count = (int32_t)decimal.digit_count;
    const int32_t whole_count = digit_count + decimal.exponent;
    int64_t sum = 0;
    for (int32_t i = 0; i < digit_count || i < whole_count; i++) {
        const int32_t digit = i < digit_count ? decimal.digits[i] - '0' : 0;
        if (i >= whole_count) {
            if (digit != 0) {
                return NUMBER_FRACTIONAL;
            }
        } else if (__builtin_mul_overflow(sum, 10, &sum) ||
                   __builtin_add_overflow(sum, decimal.negative ? -digit : digit, &sum)) {
            return NUMBER_OUT_OF_RANGE;
        }
    }
    *value = sum;
    return NUMBER_OK;
}

NumberStatus number_parse_real(const char *text, double *value) {
    Decimal decimal;
    const NumberStatus status = parse_decimal(text, &decimal);
    if (status != NUMBER_OK) {
        return status;
    }
    /* With no decimal mark in it, strtod reads this the same in every locale. */
    char canonical[MAX_CHARACTERS + 16];
    (void)snprintf(canonical, sizeof canonical, "%s%se%" PRId32, decimal.negative ? "-" : "",
                   decimal.digits, decimal.exponent);
    errno = 0;
    *value = strtod(canonical, NULL);
    return errno == ERANGE ? NUMBER_OUT_OF_RANGE : NUMBER_OK;
}
