#include "cli/text.h"

#include <float.h>
#include <locale.h>
#include <math.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <wchar.h>

typedef struct {
    uint32_t code; /* the byte itself where it is not valid */
    uint32_t length;
    bool valid;
} Character;

typedef struct {
    char text[12];
} Escape;

static Character decode(const char *text, size_t length) {
    static const uint32_t least_code[] = {0, 0, 0x80, 0x800, 0x10000};
    const uint32_t first = (uint8_t)text[0];
    const Character byte = {first, 1, first < 0x80};
    const uint32_t needed = first >= 0xf0 ? 4 : first >= 0xe0 ? 3 : 2;
    if (first < 0xc0 || first > 0xf4 || needed > length) {
        return byte;
    }
    uint32_t code = first & (0x7fU >> needed);
    for (uint32_t i = 1; i < needed; i++) {
        if (((uint8_t)text[i] & 0xc0) != 0x80) {
            return byte;
        }
        code = code << 6 | ((uint8_t)text[i] & 0x3fU);
    }
    if (code < least_code[needed] || code > 0x10ffff || (code >= 0xd800 && code <= 0xdfff)) {
        return byte;
    }
    return (Character){code, needed, true};
}

/* The joiners U+200C and U+200D are left alone: scripts and emoji need them. */
static bool is_harmless(Character character) {
    const uint32_t code = character.code;
    if (code < 0xa0 || !character.valid) {
        return code >= 0x20 && code < 0x7f;
    }
    return !(code == 0x61c || code == 0x200b || code == 0x200e || code == 0x200f ||
             (code >= 0x2028 && code <= 0x202e) || (code >= 0x2060 && code <= 0x206f) ||
             code == 0xfeff || (code >= 0xfff9 && code <= 0xfffb));
}

static Escape escape_of(Character character, bool json) {
    const uint32_t code = character.code;
    Escape escape;
    if (code == '\n' || code == '\t' || code == '\r') {
        escape = (Escape){{'\\', (char)(code == '\n' ? 'n' : code == '\t' ? 't' : 'r')}};
    } else if (character.length == 1 && !json) {
        snprintf(escape.text, sizeof escape.text, "\\x%02x", code);
    } else {
        snprintf(escape.text, sizeof escape.text, "\\u%04x", character.valid ? code : 0xfffd);
    }
    return escape;
}

/* How one format differs from plain text. */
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

/* The text is UTF-8 whatever the user's locale is, so its widths come from a locale of our own. */
static size_t width_of(uint32_t code) {
    static _Thread_local locale_t unicode;
    if (code < 0x7f) {
        return 1;
    }
    if (unicode == NULL) {
        unicode = newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL);
    }
    const locale_t before = uselocale(unicode);
    const int width = wcwidth((wchar_t)code);
    uselocale(before);
    return width < 0 ? 1 : (size_t)width;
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
    /* Semicolons and tabs too, since a spreadsheet may take either for the separator. */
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

/* Readers that have only doubles round an f32 twice, so its digits must survive both ways. */
static bool reads_back(const char *text, double value, bool single) {
    const double read = strtod(text, NULL);
    return single ? (float)read == (float)value && strtof(text, NULL) == (float)value
                  : read == value;
}

static RealText format_real(double value, bool single) {
    if (isnan(value)) {
        return (RealText){"nan"};
    }
    /* %g drops trailing zeros, so no fewer digits need trying than a normal number always keeps. */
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
