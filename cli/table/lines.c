#include "lines.h"

#include <errno.h>
#include <fcntl.h>
#include <iconv.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { CHUNK_BYTES = 16384, END = -1, DOS_END_MARK = 0x1A };

struct LineReader {
    const char *name;
    int file;
    off_t offset; /* of the next read, which is each fork's own; negative for a pipe */
    uint64_t bytes_read;
    uint64_t bytes_total;
    const char *encoding;
    iconv_t converter;
    bool converts;
    bool ended;
    bool after_return; /* the last line ended in CR, so an LF now belongs to it */
    const char *problem;
    uint64_t line_count;
    size_t raw_length;
    size_t decoded_length;
    size_t decoded_position;
    char raw[CHUNK_BYTES];
    char decoded[2 * CHUNK_BYTES]; /* two bytes of UTF-16 become at most three of UTF-8 */
    char line[LINE_MAX_BYTES + 1];
};

static void read_chunk(LineReader *reader) {
    while (!reader->ended && reader->raw_length < CHUNK_BYTES) {
        char *room = reader->raw + reader->raw_length;
        const size_t wanted = CHUNK_BYTES - reader->raw_length;
        const ssize_t count = reader->offset < 0
                                  ? read(reader->file, room, wanted)
                                  : pread(reader->file, room, wanted, reader->offset);
        if (count > 0) {
            reader->raw_length += (size_t)count;
            reader->bytes_read += (uint64_t)count;
            reader->offset += reader->offset < 0 ? 0 : count;
        } else if (count == 0) {
            reader->ended = true;
        } else if (errno != EINTR) {
            reader->ended = true;
            reader->problem = strerror(errno);
        }
    }
}

static void drop_raw(LineReader *reader, size_t count) {
    reader->raw_length -= count;
    memmove(reader->raw, reader->raw + count, reader->raw_length);
}

static bool take_mark(LineReader *reader, const char *mark, size_t length) {
    const bool found = reader->raw_length >= length && memcmp(reader->raw, mark, length) == 0;
    if (found) {
        drop_raw(reader, length);
    }
    return found;
}

/* The encoding's name for iconv, or null for UTF-8. */
static const char *detect_encoding(LineReader *reader) {
    static const struct {
        const char *mark;
        size_t length;
        const char *encoding;
    } marks[] = {{"\xEF\xBB\xBF", 3, NULL},
                 {"\xFF\xFE\0\0", 4, "UTF-32LE"},
                 {"\0\0\xFE\xFF", 4, "UTF-32BE"},
                 {"\xFF\xFE", 2, "UTF-16LE"},
                 {"\xFE\xFF", 2, "UTF-16BE"}};
    for (size_t i = 0; i < sizeof marks / sizeof marks[0]; i++) {
        if (take_mark(reader, marks[i].mark, marks[i].length)) {
            return marks[i].encoding;
        }
    }
    if (take_mark(reader, "PK\3\4", 4) || take_mark(reader, "\xD0\xCF\x11\xE0", 4)) {
        reader->problem = "this is a workbook or an archive; save the sheet as CSV";
        return NULL;
    }
    /* UTF-8 text has no zero byte, and UTF-16 has one in every ASCII character. */
    size_t zeroes[2] = {0, 0};
    for (size_t i = 0; i < reader->raw_length; i++) {
        zeroes[i % 2] += reader->raw[i] == '\0';
    }
    const size_t many = reader->raw_length / 8;
    if ((zeroes[0] > many) == (zeroes[1] > many)) {
        return NULL;
    }
    return zeroes[1] > many ? "UTF-16LE" : "UTF-16BE";
}

static void open_converter(LineReader *reader) {
    if (reader->encoding != NULL) {
        reader->converter = iconv_open("UTF-8", reader->encoding);
        reader->converts = (intptr_t)reader->converter != -1;
        if (!reader->converts) {
            reader->problem = "this system cannot convert the file's encoding; save it as UTF-8";
        }
    }
}

/* Owns `file`, which is negative if it could not be opened. */
static LineReader *new_reader(int file) {
    LineReader *reader = file >= 0 ? calloc(1, sizeof *reader) : NULL;
    if (reader != NULL) {
        reader->file = file;
    } else if (file >= 0) {
        (void)close(file);
    }
    return reader;
}

static int duplicate(int file) {
    return fcntl(file, F_DUPFD_CLOEXEC, 0);
}

LineReader *lines_open(const char *path) {
    const bool is_input = strcmp(path, "-") == 0;
    LineReader *reader =
        new_reader(is_input ? duplicate(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC));
    if (reader == NULL) {
        return NULL;
    }
    struct stat status;
    const bool is_regular = fstat(reader->file, &status) == 0 && S_ISREG(status.st_mode);
    reader->name = is_input ? "standard input" : path;
    reader->offset = is_regular ? lseek(reader->file, 0, SEEK_CUR) : -1;
    reader->bytes_total = is_regular ? (uint64_t)status.st_size : 0;
    read_chunk(reader);
    reader->encoding = detect_encoding(reader);
    open_converter(reader);
    return reader;
}

static bool spool_pipe(LineReader *reader) {
    FILE *spool = tmpfile();
    if (spool == NULL) {
        return false;
    }
    char chunk[CHUNK_BYTES];
    ssize_t count = 0;
    do {
        count = read(reader->file, chunk, sizeof chunk);
    } while (count > 0 ? fwrite(chunk, (size_t)count, 1, spool) == 1 : count < 0 && errno == EINTR);
    const bool copied = count == 0 && fflush(spool) == 0 && dup2(fileno(spool), reader->file) >= 0;
    const int cause = errno;
    (void)fclose(spool);
    errno = cause;
    reader->offset = copied ? 0 : -1;
    return copied;
}

LineReader *lines_fork(LineReader *reader) {
    if (reader->offset < 0 && !reader->ended && !spool_pipe(reader)) {
        return NULL;
    }
    const int file = duplicate(reader->file);
    LineReader *fork = new_reader(file);
    if (fork != NULL) {
        memcpy(fork, reader, offsetof(LineReader, line));
        fork->file = file;
        open_converter(fork);
    }
    return fork;
}

void lines_close(LineReader *reader) {
    if (reader == NULL) {
        return;
    }
    if (reader->converts) {
        (void)iconv_close(reader->converter);
    }
    (void)close(reader->file);
    free(reader);
}

static void decode_chunk(LineReader *reader) {
    read_chunk(reader);
    reader->decoded_position = 0;
    if (!reader->converts) {
        memcpy(reader->decoded, reader->raw, reader->raw_length);
        reader->decoded_length = reader->raw_length;
        reader->raw_length = 0;
        return;
    }
    char *input = reader->raw;
    char *output = reader->decoded;
    size_t input_left = reader->raw_length;
    size_t output_left = sizeof reader->decoded;
    /* iconv stops before a bad or split character, so only no progress at all is an error. */
    (void)iconv(reader->converter, &input, &input_left, &output, &output_left);
    if (input_left > 0 && input_left == reader->raw_length) {
        reader->problem = "the UTF-16 or UTF-32 text is damaged or cut short here";
    }
    reader->decoded_length = sizeof reader->decoded - output_left;
    drop_raw(reader, reader->raw_length - input_left);
}

Line lines_peek(LineReader *reader) {
    if (reader->decoded_position == reader->decoded_length && reader->problem == NULL) {
        decode_chunk(reader);
    }
    const size_t left = reader->decoded_length - reader->decoded_position;
    return (Line){.text = reader->decoded + reader->decoded_position,
                  .length = reader->problem == NULL ? left : 0,
                  .problem = reader->problem};
}

void lines_skip(LineReader *reader, size_t count) {
    reader->decoded_position += count;
}

static int32_t next_byte(LineReader *reader) {
    const bool is_ready =
        reader->decoded_position < reader->decoded_length && reader->problem == NULL;
    return is_ready || lines_peek(reader).length > 0
               ? (uint8_t)reader->decoded[reader->decoded_position++]
               : END;
}

bool lines_next(LineReader *reader, Line *line) {
    int32_t byte = next_byte(reader);
    if (byte == '\n' && reader->after_return) {
        byte = next_byte(reader);
    }
    size_t length = 0;
    for (; byte != END && byte != '\n' && byte != '\r'; byte = next_byte(reader)) {
        if (byte == 0) {
            reader->problem = "a zero byte: this is not a text file, or it is damaged";
        } else if (length == LINE_MAX_BYTES) {
            reader->problem = "the line is longer than 1 MiB";
        } else {
            reader->line[length++] = (char)byte;
        }
    }
    reader->after_return = byte == '\r';
    if (reader->problem == NULL) {
        if (byte == END && length > 0 && reader->line[length - 1] == DOS_END_MARK) {
            length--;
        }
        if (byte == END && length == 0) {
            return false;
        }
        reader->line[length++] = '\n';
    }
    *line = (Line){reader->line, length, ++reader->line_count, reader->problem};
    return true;
}

const char *lines_name(const LineReader *reader) {
    return reader->name;
}

uint64_t lines_bytes_read(const LineReader *reader) {
    return reader->bytes_read;
}

uint64_t lines_bytes_total(const LineReader *reader) {
    return reader->bytes_total;
}
