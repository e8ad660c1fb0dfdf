#include "cell.h"

#include <ctype.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

bool cause_set(Cause *cause, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(cause->text, sizeof cause->text, format, arguments);
    va_end(arguments);
    return false;
}

void cause_list(Cause *cause, const char *item) {
    static const char more[] = ", ...";
    const size_t used = strlen(cause->text);
    const size_t room = sizeof cause->text - used;
    if (strlen(item) + 2 + sizeof more <= room) {
        (void)snprintf(cause->text + used, room, "%s%s", used > 0 ? ", " : "", item);
    } else if (sizeof more <= room && (used == 0 || cause->text[used - 1] != '.')) {
        memcpy(cause->text + used, more, sizeof more);
    }
}

/* The length of the UTF-8 character at `text`, or 0 if there is no valid one. */
static size_t character_length(const char *text) {
    static const uint32_t least[] = {0, 0, 0x80, 0x800, 0x10000};
    const uint8_t first = (uint8_t)text[0];
    if (first < 0x80) {
        return 1;
    }
    if (first < 0xC0 || first >= 0xF8) {
        return 0;
    }
    const size_t length = 2U + (first >= 0xE0) + (first >= 0xF0);
    uint32_t code = first & (0x7FU >> length);
    for (size_t i = 1; i < length; i++) {
        if (((uint8_t)text[i] & 0xC0) != 0x80) {
            return 0;
        }
        code = code << 6 | ((uint8_t)text[i] & 0x3FU);
    }
    const bool surrogate = code >= 0xD800 && code <= 0xDFFF;
    return code >= least[length] && code <= 0x10FFFF && !surrogate ? length : 0;
}

bool cell_is_utf8(const char *text) {
    size_t step = 1;
    for (; *text != '\0' && step > 0; text += step) {
        step = character_length(text);
    }
    return step > 0;
}

Excerpt cell_excerpt(const char *text) {
    Excerpt shown = {"\""};
    size_t used = 1;
    while (*text != '\0' && used <= EXCERPT_BYTES) {
        const size_t length = character_length(text);
        const uint8_t first = (uint8_t)text[0];
        if (length == 0 || iscntrl(first) || (first == 0xC2 && (uint8_t)text[1] < 0xA0)) {
            shown.text[used++] = '?';
        } else {
            memcpy(shown.text + used, text, length);
            used += length;
        }
        text += length > 0 ? length : 1;
    }
    (void)snprintf(shown.text + used, sizeof shown.text - used, "%s\"", *text != '\0' ? "..." : "");
    return shown;
}

size_t cell_blank_length(const char *text, size_t length, bool at_end) {
    static const char *const blanks[] = {" ", "\t", "\n", "\u00A0", "\u200B", "\u3000", "\uFEFF"};
    if (length == 0 || isgraph((uint8_t)text[at_end ? length - 1 : 0])) {
        return 0;
    }
    for (size_t i = 0; i < sizeof blanks / sizeof blanks[0]; i++) {
        const size_t size = strlen(blanks[i]);
        if (size <= length && memcmp(at_end ? text + length - size : text, blanks[i], size) == 0) {
            return size;
        }
    }
    return 0;
}

bool cell_read_text(const char *text, char *value, size_t size, Cause *cause) {
    const size_t length = strlen(text);
    memset(value, 0, size);
    if (!cell_is_utf8(text)) {
        return cause_set(cause, "is not UTF-8; save the file as UTF-8 or UTF-16");
    }
    if (length >= size) {
        return cause_set(cause, "is too long: %zu bytes, where %zu fit", length, size - 1);
    }
    memcpy(value, text, length + 1);
    return true;
}
