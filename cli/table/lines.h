/* Streams a text file as lines of UTF-8. A line ends in LF, CRLF or CR.
 *
 * The encoding is never guessed. A byte-order mark names it, or the program's --encoding option
 * does, and iconv converts. With neither, the file is taken as UTF-8, and bytes that are not valid
 * are passed on: the caller refuses them in the values that it uses. */
#ifndef TABLE_LINES_H
#define TABLE_LINES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { LINE_MAX_BYTES = 1 << 20 };

/* Parts of messages, which every format uses. */
#define ENCODING_ADVICE "name the file's encoding, as in --encoding cp1252, or save it as UTF-8"
#define ZERO_BYTE_PROBLEM                                                                      \
    "a zero byte: for UTF-16 without a byte-order mark, use --encoding UTF-16LE or UTF-16BE; " \
    "otherwise the file is damaged, or is not text"

typedef struct LineReader LineReader;

typedef struct {
    const char *text; /* ends in one '\n', unless there is a problem; valid until the next line */
    size_t length;
    uint64_t number;     /* from 1 */
    const char *problem; /* null, or why the file cannot be read past `text` */
} Line;

/* Whether iconv converts from an encoding of that name. */
bool lines_knows_encoding(const char *encoding);

/* A path of "-" is standard input. `encoding` is the value of --encoding, or null; a byte-order
 * mark that disagrees with it is the first line's problem. Both strings must outlive the reader.
 * Null on failure, with errno set. */
LineReader *lines_open(const char *path, const char *encoding);
/* Opens a second reader at the same position, to look ahead with. Close it before `reader`. If the
 * file is a pipe or is being converted, the rest of it first moves to a temporary file. Null on
 * failure, with errno set, after which `reader` can only be closed. */
LineReader *lines_fork(LineReader *reader);
void lines_close(LineReader *reader);

/* False at the end of the file. */
bool lines_next(LineReader *reader, Line *line);

/* For a format that is not made of lines: the next bytes as a line without a number, and with a
 * length of 0 at the end or after a problem. They stay until lines_skip passes them. */
Line lines_peek(LineReader *reader);
void lines_skip(LineReader *reader, size_t count);

/* What to append to a message that refuses the file, in case the encoding is the cause. It names
 * --encoding if that was given, or if lines_next has met invalid UTF-8. Otherwise it is empty. */
const char *lines_advice(const LineReader *reader);
/* The file, as messages call it. */
const char *lines_name(const LineReader *reader);
uint64_t lines_bytes_read(const LineReader *reader);
/* 0 while the size is unknown, as for a pipe. */
uint64_t lines_bytes_total(const LineReader *reader);

#endif
