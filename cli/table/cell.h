/* The text of one cell, and the parts of messages that say what is wrong with it. */
#ifndef TABLE_CELL_H
#define TABLE_CELL_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { CAUSE_BYTES = 512, EXCERPT_BYTES = 48 };

/* Part of a message, such as "is not a number". */
typedef struct {
    char text[CAUSE_BYTES];
} Cause;

typedef struct {
    char text[EXCERPT_BYTES + 16];
} Excerpt;

typedef struct {
    int32_t code;  /* 0 at the end of the text; for a byte that is not valid, minus its value */
    size_t length; /* in bytes: 0 at the end of the text, and 1 for a byte that is not valid */
} Utf8Character;

/* Formats the cause. It always returns false, so that a failing caller can return its result. */
bool cause_set(Cause *cause, const char *format, ...) __attribute__((format(printf, 2, 3)));
/* Adds to a list with commas, which ends in "..." once it is full. */
void cause_list(Cause *cause, const char *item);

/* Decodes the first character of `text`, which ends after `length` bytes or at a terminator. */
Utf8Character cell_first_character(const char *text, size_t length);
/* The text for a message: in quotes, shortened, and with '?' for each control character. */
Excerpt cell_excerpt(const char *text);
bool cell_is_utf8(const char *text);
/* The length in bytes of the blank that starts `text`, or that ends it; 0 if there is none. A blank
 * is a tab, a line feed, any of Unicode's spaces, a zero-width space or a byte-order mark. */
size_t cell_blank_length(const char *text, size_t length, bool at_end);
/* Copies valid UTF-8, padded with zeroes to `size`, which includes the terminator. */
bool cell_read_text(const char *text, char *value, size_t size, Cause *cause);

#endif
