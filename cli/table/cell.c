#include "cell.h"

#include <ctype.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <utf8proc.h>

enum { MAX_CHARACTER_BYTES = 4, ZERO_WIDTH_SPACE = 0x200B, BYTE_ORDER_MARK = 0xFEFF };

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

Utf8Character cell_first_character(const char *text, size_t length) {
    const size_t available =
        strnlen(text, length < MAX_CHARACTER_BYTES ? length : MAX_CHARACTER_BYTES);
    int32_t code = 0;
    const utf8proc_ssize_t taken =
        utf8proc_iterate((const uint8_t *)text, (utf8proc_ssize_t)available, &code);
    if (taken < 0) {
        return (Utf8Character){.code = -(int32_t)(uint8_t)text[0], .length = 1};
    }
    return (Utf8Character){.code = taken > 0 ? code : 0, .length = (size_t)taken};
}

bool cell_is_utf8(const char *text) {
    while (*text != '\0') {
        if ((uint8_t)*text <= INT8_MAX) {
            text++;
            continue;
        }
        const Utf8Character character = cell_first_character(text, SIZE_MAX);
        if (character.code < 0) {
            return false;
        }
        text += character.length;
    }
    return true;
}

Excerpt cell_excerpt(const char *text) {
    Excerpt shown = {"\""};
    size_t used = 1;
    while (*text != '\0' && used <= EXCERPT_BYTES) {
        const Utf8Character character = cell_first_character(text, SIZE_MAX);
        if (character.code < 0 || utf8proc_category(character.code) == UTF8PROC_CATEGORY_CC) {
            shown.text[used++] = '?';
        } else {
            memcpy(shown.text + used, text, character.length);
            used += character.length;
        }
        text += character.length;
    }
    (void)snprintf(shown.text + used, sizeof shown.text - used, "%s\"", *text != '\0' ? "..." : "");
    return shown;
}

static bool is_blank(int32_t code) {
    return code == '\t' || code == '\n' || code == ZERO_WIDTH_SPACE || code == BYTE_ORDER_MARK ||
           utf8proc_category(code) == UTF8PROC_CATEGORY_ZS;
}

size_t cell_blank_length(const char *text, size_t length, bool at_end) {
    if (length == 0 || isgraph((uint8_t)text[at_end ? length - 1 : 0])) {
        return 0;
    }
    if (!at_end) {
        const Utf8Character first = cell_first_character(text, length);
        return is_blank(first.code) ? first.length : 0;
    }
    for (size_t size = 1; size <= length && size <= MAX_CHARACTER_BYTES; size++) {
        const Utf8Character last = cell_first_character(text + length - size, size);
        if (last.length == size && is_blank(last.code)) {
            return size;
        }
    }
    return 0;
}

bool cell_read_text(const char *text, char *value, size_t size, Cause *cause) {
    const size_t length = strlen(text);
    memset(value, 0, size);
    if (!cell_is_utf8(text)) {
        return cause_set(cause, "is not UTF-8");
    }
    if (length >= size) {
        return cause_set(cause, "is too long: %zu bytes, where %zu fit", length, size - 1);
    }
    memcpy(value, text, length + 1);
    return true;
}
