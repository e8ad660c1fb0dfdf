/* Streams a text file as lines of UTF-8. It takes UTF-8, UTF-16 with or without a byte-order mark,
 * and UTF-32 with one; a line ends in LF, CRLF or CR. UTF-8 is passed on unchecked. */
#ifndef TABLE_LINES_H
#define TABLE_LINES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { LINE_MAX_BYTES = 1 << 20 };

typedef struct LineReader LineReader;

typedef struct {
    const char *text; /* ends in one '\n', unless there is a problem; valid until the next line */
    size_t length;
    uint64_t number;     /* from 1 */
    const char *problem; /* null, or why the file cannot be read past `text` */
} Line;

/* Null on failure, with errno set. */
LineReader *lines_open(const char *path);
void lines_close(LineReader *reader);

/* False at the end of the file. */
bool lines_next(LineReader *reader, Line *line);

#endif
