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

/* "-" is standard input. Null on failure, with errno set. */
LineReader *lines_open(const char *path);
/* A second reader at the same place, to look ahead with. What is left of a pipe moves to a
 * temporary file for that. Null on failure, with errno set. */
LineReader *lines_fork(LineReader *reader);
void lines_close(LineReader *reader);

/* False at the end of the file. */
bool lines_next(LineReader *reader, Line *line);

/* For a format that is not made of lines: the next bytes as a line without a number, and with a
 * length of 0 at the end or after a problem. They stay until lines_skip passes them. */
Line lines_peek(LineReader *reader);
void lines_skip(LineReader *reader, size_t count);

/* The file, as messages call it. */
const char *lines_name(const LineReader *reader);
uint64_t lines_bytes_read(const LineReader *reader);
/* 0 for a pipe. */
uint64_t lines_bytes_total(const LineReader *reader);

#endif
