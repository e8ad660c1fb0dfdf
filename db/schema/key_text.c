#include "db/schema/key_text.h"

#include "db/schema/keys.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <utf8proc.h>

enum { ZERO_WIDTH_NON_JOINER = 0x200c, ZERO_WIDTH_JOINER = 0x200d, ESCAPE_BYTES = 12 };

/* Whether a terminal only draws the character. Format characters reorder or hide text, but some
 * scripts and emoji need the two joiners. */
static bool is_only_drawn(int32_t code) {
    const utf8proc_category_t category = utf8proc_category(code);
    if (category == UTF8PROC_CATEGORY_CF) {
        return code == ZERO_WIDTH_NON_JOINER || code == ZERO_WIDTH_JOINER;
    }
    return category != UTF8PROC_CATEGORY_CC && category != UTF8PROC_CATEGORY_ZL &&
           category != UTF8PROC_CATEGORY_ZP;
}

/* Writes how the text's first character, or its first byte if that is invalid, is shown. Returns
 * the number of bytes that this stands for. */
static size_t show_character(const char *text, size_t length, char shown[ESCAPE_BYTES]) {
    static const char special[] = "\"\\\n\r\t";
    static const char letters[] = "\"\\nrt";
    int32_t code = 0;
    const utf8proc_ssize_t taken =
        utf8proc_iterate((const uint8_t *)text, (utf8proc_ssize_t)length, &code);
    const char *found = strchr(special, text[0]);
    if (found != NULL) {
        (void)snprintf(shown, ESCAPE_BYTES, "\\%c", letters[found - special]);
    } else if (taken > 0 && is_only_drawn(code)) {
        (void)snprintf(shown, ESCAPE_BYTES, "%.*s", (int)taken, text);
    } else if (taken <= 1) {
        (void)snprintf(shown, ESCAPE_BYTES, "\\x%02x", (unsigned)(uint8_t)text[0]);
    } else {
        (void)snprintf(shown, ESCAPE_BYTES, code <= UINT16_MAX ? "\\u%04x" : "\\U%08x",
                       (unsigned)code);
    }
    return taken > 0 ? (size_t)taken : 1;
}

static value_text quote(const char *text) {
    const size_t length = strnlen(text, EXAMINED_TEXT_BYTES);
    value_text quoted = {"\""};
    size_t used = 1;
    for (size_t at = 0; at < length;) {
        char shown[ESCAPE_BYTES];
        at += show_character(text + at, length - at, shown);
        if (at > SHOWN_TEXT_BYTES) {
            break;
        }
        used += (size_t)snprintf(quoted.text + used, sizeof quoted.text - used, "%s", shown);
        ASSERT(used <= 1 + 4 * at);
    }
    (void)snprintf(quoted.text + used, sizeof quoted.text - used, "\"%s",
                   length > SHOWN_TEXT_BYTES ? "..." : "");
    return quoted;
}

/* Uses no more digits than it takes to read back as the same float, or as the same double. */
static value_text real_text(double number, bool is_single) {
    value_text shown = {"nan"};
    for (int digits = is_single ? FLT_DIG : DBL_DIG; !isnan(number) && digits <= DBL_DECIMAL_DIG;
         digits++) {
        (void)snprintf(shown.text, sizeof shown.text, "%.*g", digits, number);
        if ((is_single ? (double)strtof(shown.text, NULL) : strtod(shown.text, NULL)) == number) {
            break;
        }
    }
    return shown;
}

value_text scalar_text(pawl_type type, pawl_scalar scalar) {
    value_text shown;
    if (scalar.kind == PAWL_SCALAR_TEXT) {
        return quote(scalar.as.text);
    }
    if (scalar.kind == PAWL_SCALAR_FLOAT) {
        return real_text(scalar.as.f, false);
    }
    if (type == PAWL_BOOL && scalar.as.u <= 1) {
        return scalar.as.u == 1 ? (value_text){"true"} : (value_text){"false"};
    }
    if (scalar.kind == PAWL_SCALAR_INT) {
        (void)snprintf(shown.text, sizeof shown.text, "%" PRId64, scalar.as.i);
    } else {
        (void)snprintf(shown.text, sizeof shown.text, "%s%" PRIu64,
                       type == PAWL_LINK ? "entity " : "", scalar.as.u);
    }
    return shown;
}

/* The inverse of key_of_double. The key of NaN gives a NaN. */
static double key_to_double(uint64_t key) {
    const uint64_t bits = (key & bit(63)) != 0 ? key ^ bit(63) : ~key + 1;
    double number = 0;
    memcpy(&number, &bits, sizeof number);
    return number;
}

static value_text quote_key(const schema_field *field, const uint64_t *key) {
    char text[EXAMINED_TEXT_BYTES] = "";
    for (size_t i = 0; i < min_u64(field->key_words * sizeof *key, sizeof text); i++) {
        text[i] = (char)(key[i / 8] >> (56 - i % 8 * 8));
    }
    return quote(text);
}

/* A key that is too long to show ends after its last whole part. */
static value_text compound_text(const schema_field *compound, const uint64_t *key) {
    value_text shown = {"("};
    size_t used = 1;
    for (uint32_t i = 0; i < compound->part_count; key += compound->parts[i++]->key_words) {
        const value_text part = key_text(compound->parts[i], key);
        const bool fits = used + strlen(part.text) + sizeof ", , ...)" <= sizeof shown.text;
        used += (size_t)snprintf(shown.text + used, sizeof shown.text - used, "%s%s",
                                 i > 0 ? ", " : "", fits ? part.text : "...");
        if (!fits) {
            break;
        }
    }
    (void)snprintf(shown.text + used, sizeof shown.text - used, ")");
    return shown;
}

value_text key_text(const schema_field *field, const uint64_t *key) {
    if (field->part_count > 0) {
        return compound_text(field, key);
    }
    switch (field->type) {
    case PAWL_TEXT:
        return quote_key(field, key);
    case PAWL_F32:
    case PAWL_F64:
        return real_text(key_to_double(key[0]), field->type == PAWL_F32);
    case PAWL_I8:
    case PAWL_I16:
    case PAWL_I32:
    case PAWL_I64:
        return scalar_text(field->type,
                           (pawl_scalar){PAWL_SCALAR_INT, {.i = key_to_signed(key[0])}});
    default:
        return scalar_text(field->type, (pawl_scalar){PAWL_SCALAR_UINT, {.u = key[0]}});
    }
}
