#include "cli/text.h"

#include <float.h>
#include <math.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <utf8proc.h>

enum {
    ZERO_WIDTH_NON_JOINER = 0x200c,
    ZERO_WIDTH_JOINER = 0x200d,
    RESERVED_INVISIBLE = 0x2065, /* unassigned, but terminals are told to draw nothing for it */
    REPLACEMENT_CHARACTER = 0xfffd,
    FIRST_BEYOND_16_BITS = 0x10000
};

typedef struct {
    int32_t code; /* the byte itself where it is not valid */
    uint32_t length;
    bool valid;
} Character;

typedef struct {
    char text[24];
} Escape;

static Character decode(const char *text, size_t length) {
    int32_t code = 0;
    const utf8proc_ssize_t taken =
        utf8proc_iterate((const uint8_t *)text, (utf8proc_ssize_t)length, &code);
    return taken > 0 ? (Character){code, (uint32_t)taken, true}
                     : (Character){(uint8_t)text[0], 1, false};
}

/* Whether a terminal only draws the character. Of the format characters, which reorder or hide
 * text, the two joiners are allowed, because some scripts and emoji need them. */
static bool is_harmless(Character character) {
    if (!character.valid) {
        return false;
    }
    switch (utf8proc_category(character.code)) {
    case UTF8PROC_CATEGORY_CC:
    case UTF8PROC_CATEGORY_ZL:
    case UTF8PROC_CATEGORY_ZP:
        return false;
    case UTF8PROC_CATEGORY_CF:
        return character.code == ZERO_WIDTH_NON_JOINER || character.code == ZERO_WIDTH_JOINER;
    default:
        return character.code != RESERVED_INVISIBLE;
    }
}

static Escape escape_of(Character character, bool json) {
    const uint32_t code = (uint32_t)character.code;
    Escape escape;
    if (code == '\n' || code == '\t' || code == '\r') {
        escape = (Escape){{'\\', (char)(code == '\n' ? 'n' : code == '\t' ? 't' : 'r')}};
    } else if (character.length == 1 && !json) {
        snprintf(escape.text, sizeof escape.text, "\\x%02x", code);
    } else if (code < FIRST_BEYOND_16_BITS) {
        snprintf(escape.text, sizeof escape.text, "\\u%04x",
                 character.valid ? code : REPLACEMENT_CHARACTER);
    } else if (json) { /* JSON spells it as a UTF-16 surrogate pair */
        const uint32_t bits = code - FIRST_BEYOND_16_BITS;
        snprintf(escape.text, sizeof escape.text, "\\u%04x\\u%04x", 0xd800 + (bits >> 10),
                 0xdc00 + (bits & 0x3ff));
    } else {
        snprintf(escape.text, sizeof escape.text, "\\U%08x", code);
    }
    return escape;
}

/* How one output format escapes text. */
typedef struct {
    const char *special; /* ASCII characters, and what stands for each */
    const char *replacements[5];
    enum { KEEP_HARMFUL, ESCAPE_VISIBLY, ESCAPE_AS_JSON } harmful;
} Format;

static void write_as(FILE *file, const char *text, size_t length, const Format *format) {
    size_t written = 0;
    size_t at = 0;
    while (at < length) {
        const Character character = decode(text + at, length - at);
        const char *replacement = NULL;
        Escape escape;
        if (format->harmful != KEEP_HARMFUL && !is_harmless(character)) {
            escape = escape_of(character, format->harmful == ESCAPE_AS_JSON);
            replacement = escape.text;
        }
        for (size_t i = 0; format->special[i] != '\0'; i++) {
            if (format->special[i] == text[at]) {
                replacement = format->replacements[i];
            }
        }
        if (replacement != NULL) {
            fwrite(text + written, 1, at - written, file);
            fputs(replacement, file);
            written = at + character.length;
        }
        at += character.length;
    }
    if (written < length) {
        fwrite(text + written, 1, length - written, file);
    }
}

void write_visible(FILE *file, const char *text, size_t length) {
    write_as(file, text, length, &(Format){"", {NULL}, ESCAPE_VISIBLY});
}

/* Terminals differ from utf8proc in two ways: a spacing mark fills a column, and the vowel and the
 * final consonant of a decomposed Hangul syllable share the columns of its first letter. */
static size_t width_of(int32_t code) {
    const utf8proc_property_t *property = utf8proc_get_property(code);
    if (property->category == UTF8PROC_CATEGORY_MC) {
        return 1;
    }
    const bool continues_syllable = property->boundclass == UTF8PROC_BOUNDCLASS_V ||
                                    property->boundclass == UTF8PROC_BOUNDCLASS_T;
    return continues_syllable ? 0 : (size_t)utf8proc_charwidth(code);
}

size_t visible_width(const char *text, size_t length) {
    size_t width = 0;
    for (size_t at = 0; at < length;) {
        const Character character = decode(text + at, length - at);
        width += is_harmless(character) ? width_of(character.code)
                                        : strlen(escape_of(character, false).text);
        at += character.length;
    }
    return width;
}

void write_json_string(FILE *file, const char *text, size_t length) {
    putc('"', file);
    write_as(file, text, length, &(Format){"\"\\", {"\\\"", "\\\\"}, ESCAPE_AS_JSON});
    putc('"', file);
}

static bool is_one_of(char character, const char *set) {
    return character != '\0' && strchr(set, character) != NULL;
}

/* Some spreadsheets trim a cell, or drop its control characters, before they look for a formula. */
static bool looks_like_formula(const char *text, size_t length) {
    size_t at = 0;
    while (at < length && (uint8_t)text[at] <= ' ') {
        at++;
    }
    return (length > 0 && is_one_of(text[0], "\t\r")) ||
           (at < length && is_one_of(text[at], "=+-@"));
}

void write_csv_cell(FILE *file, const char *text, size_t length, unsigned flags) {
    /* Semicolons and tabs need quotes too, since a spreadsheet may split at either. */
    bool quoted = length == 0 || text[0] == ' ' || text[length - 1] == ' ';
    for (size_t i = 0; i < length && !quoted; i++) {
        quoted = is_one_of(text[i], ",;\t\"\r\n");
    }
    fputs(quoted ? "\"" : "", file);
    if ((flags & CSV_GUARD_FORMULAS) != 0 && looks_like_formula(text, length)) {
        putc('\'', file);
    }
    write_as(file, text, length,
             &(Format){"\"", {"\"\""}, (flags & CSV_VISIBLE) != 0 ? ESCAPE_VISIBLY : KEEP_HARMFUL});
    fputs(quoted ? "\"" : "", file);
}

void write_html(FILE *file, const char *text, size_t length) {
    write_as(file, text, length,
             &(Format){"&<>\"'", {"&amp;", "&lt;", "&gt;", "&quot;", "&#39;"}, ESCAPE_VISIBLY});
}

/* Whether the text parses back to `value`. A reader that has only doubles rounds an f32 twice, so
 * an f32 must read back both directly and by way of a double. */
static bool reads_back(const char *text, double value, bool single) {
    const double read = strtod(text, NULL);
    return single ? (float)read == (float)value && strtof(text, NULL) == (float)value
                  : read == value;
}

static RealText format_real(double value, bool single) {
    if (isnan(value)) {
        return (RealText){"nan"};
    }
    /* For a normal number the search can start at FLT_DIG or DBL_DIG: %g drops trailing zeros. */
    int digits = single ? FLT_DIG : DBL_DIG;
    if (fabs(value) < (single ? FLT_MIN : DBL_MIN)) {
        digits = 1;
    }
    RealText real;
    int length;
    do {
        length = snprintf(real.text, sizeof real.text, "%.*g", digits++, value);
    } while (digits <= DBL_DECIMAL_DIG && !reads_back(real.text, value, single));
    if (strpbrk(real.text, ".en") == NULL) {
        memcpy(real.text + length, ".0", sizeof ".0");
    }
    return real;
}

RealText format_f64(double value) {
    return format_real(value, false);
}

RealText format_f32(float value) {
    return format_real(value, true);
}
