/* The text of one value, and the words for what is wrong with it. */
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

/* Returns false, for the caller to return. */
bool cause_set(Cause *cause, const char *format, ...) __attribute__((format(printf, 2, 3)));
/* Adds to a list with commas, which ends in "..." once it is full. */
void cause_list(Cause *cause, const char *item);

/* In quotes, shortened, and with nothing that steers a terminal. */
Excerpt cell_excerpt(const char *text);
bool cell_is_utf8(const char *text);
/* The length of the blank that starts `text`, or that ends it. */
size_t cell_blank_length(const char *text, size_t length, bool at_end);
/* Copies valid UTF-8, padded with zeroes to `size`, which includes the terminator. */
bool cell_read_text(const char *text, char *value, size_t size, Cause *cause);

#endif
