#include "lines.h"

#include "cell.h"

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
    off_t offset; /* of the next read, which each fork keeps for itself; negative for a pipe */
    uint64_t bytes_read;
    uint64_t bytes_total;
    const char *encoding; /* what `converter` converts from; null while bytes pass unchanged */
    iconv_t converter;
    bool ended;          /* nothing is left to read from `file` */
    bool after_return;   /* the last line ended in CR, so an LF now belongs to it */
    const char *problem; /* null, or why nothing more can be read */
    Cause early_end;     /* empty, or the problem to report after the last of the decoded text */
    Cause advice;        /* see lines_advice */
    uint64_t line_count;
    size_t raw_length;
    size_t decoded_length;
    size_t decoded_position;
    char raw[CHUNK_BYTES];
    char decoded[CHUNK_BYTES];
    char line[LINE_MAX_BYTES + 1];
};

typedef struct {
    const char *bytes;
    size_t length;
    const char *encoding;
} ByteOrderMark;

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

static bool starts_with(const LineReader *reader, const char *bytes, size_t length) {
    return reader->raw_length >= length && memcmp(reader->raw, bytes, length) == 0;
}

/* Choosing the encoding */

static const ByteOrderMark *find_byte_order_mark(const LineReader *reader) {
    static const ByteOrderMark marks[] = {{"\xEF\xBB\xBF", 3, "UTF-8"},
                                          {"\xFF\xFE\0\0", 4, "UTF-32LE"},
                                          {"\0\0\xFE\xFF", 4, "UTF-32BE"},
                                          {"\xFF\xFE", 2, "UTF-16LE"},
                                          {"\xFE\xFF", 2, "UTF-16BE"}};
    for (size_t i = 0; i < sizeof marks / sizeof marks[0]; i++) {
        if (starts_with(reader, marks[i].bytes, marks[i].length)) {
            return &marks[i];
        }
    }
    return NULL;
}

static bool open_converter(const char *encoding, iconv_t *converter) {
    *converter = iconv_open("UTF-8", encoding);
    return (intptr_t)*converter != -1;
}

bool lines_knows_encoding(const char *encoding) {
    iconv_t converter;
    /* To iconv, an empty name means the locale's encoding. */
    return encoding[0] != '\0' && open_converter(encoding, &converter) &&
           iconv_close(converter) == 0;
}

/* Whether the mark's bytes are a byte-order mark in `encoding` too. An encoding has many names, so
 * iconv is asked: it either drops a mark or gives U+FEFF for it. */
static bool mark_agrees(const ByteOrderMark *mark, const char *encoding) {
    iconv_t converter;
    if (!open_converter(encoding, &converter)) {
        return false;
    }
    char text[sizeof "\uFEFF"] = "";
    char *input = (char *)mark->bytes;
    char *output = text;
    size_t input_left = mark->length;
    size_t output_left = sizeof text - 1;
    (void)iconv(converter, &input, &input_left, &output, &output_left);
    (void)iconv_close(converter);
    return input_left == 0 && (output == text || strcmp(text, "\uFEFF") == 0);
}

/* `option` is the value of --encoding, or null. */
static void choose_encoding(LineReader *reader, const char *option) {
    const ByteOrderMark *mark = find_byte_order_mark(reader);
    const char *encoding = option;
    if (mark != NULL && option != NULL && !mark_agrees(mark, option)) {
        cause_set(&reader->early_end,
                  "the file starts with the byte-order mark of %s, but --encoding says %s; leave "
                  "the option out",
                  mark->encoding, option);
        reader->problem = reader->early_end.text;
        return;
    }
    if (mark != NULL) {
        drop_raw(reader, mark->length);
        encoding = strcmp(mark->encoding, "UTF-8") != 0 ? mark->encoding : NULL;
    }
    if (option != NULL) {
        cause_set(&reader->advice, " (read with --encoding %s)", option);
    }
    if (encoding != NULL && open_converter(encoding, &reader->converter)) {
        reader->encoding = encoding;
    } else if (encoding != NULL) {
        reader->problem = "this system cannot convert the file's encoding; save it as UTF-8";
    }
}

static void close_converter(LineReader *reader) {
    if (reader->encoding != NULL) {
        (void)iconv_close(reader->converter);
        reader->encoding = NULL;
    }
}

/* Decoding */

/* Converts as much of `raw` as fits into `text`, which has CHUNK_BYTES, and returns the length of
 * the result. At the end of the file, or at bytes that cannot be converted, it closes the
 * converter. */
static size_t convert_raw(LineReader *reader, char *text) {
    const bool is_end = reader->raw_length == 0;
    char *input = reader->raw;
    char *output = text;
    size_t input_left = reader->raw_length;
    size_t output_left = CHUNK_BYTES;
    /* A null input yields the last letter of encodings that wait to see if an accent follows. */
    (void)iconv(reader->converter, is_end ? NULL : &input, &input_left, &output, &output_left);
    /* iconv stops before a bad or split character, so only no progress at all is an error. */
    const bool is_stuck = !is_end && input == reader->raw && output == text;
    if (is_stuck) {
        cause_set(&reader->early_end, "the %s text %s", reader->encoding,
                  errno == EINVAL ? "ends in the middle of a character: the file is cut short"
                                  : "has bytes here that are not valid in that encoding");
        reader->ended = true;
        input_left = 0;
    }
    drop_raw(reader, reader->raw_length - input_left);
    if (is_end || is_stuck) {
        close_converter(reader);
    }
    return CHUNK_BYTES - output_left;
}

/* Puts the next piece of the file into `text`, which has CHUNK_BYTES, as UTF-8. Returns its length,
 * which is 0 at the end. */
static size_t decode_chunk(LineReader *reader, char *text) {
    size_t length = 0;
    while (length == 0 && reader->encoding != NULL) {
        read_chunk(reader);
        length = convert_raw(reader, text);
    }
    if (length == 0) {
        read_chunk(reader);
        length = reader->raw_length;
        memcpy(text, reader->raw, length);
        reader->raw_length = 0;
    }
    return length;
}

/* Opening and closing */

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

LineReader *lines_open(const char *path, const char *encoding) {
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
    if (starts_with(reader, "PK\3\4", 4) || starts_with(reader, "\xD0\xCF\x11\xE0", 4)) {
        reader->problem = "this is a workbook or an archive; save the sheet as CSV";
    } else {
        choose_encoding(reader, encoding);
    }
    return reader;
}

/* Decodes the rest of the file into a temporary file, and reads from that from now on. */
static bool spool_rest(LineReader *reader) {
    FILE *spool = tmpfile();
    if (spool == NULL) {
        return false;
    }
    const uint64_t bytes_read = reader->bytes_read;
    uint64_t spooled = 0;
    char chunk[CHUNK_BYTES];
    size_t length = 0;
    do {
        length = decode_chunk(reader, chunk);
        spooled += length;
    } while (length > 0 && fwrite(chunk, length, 1, spool) == 1);
    const bool copied = length == 0 && fflush(spool) == 0 && dup2(fileno(spool), reader->file) >= 0;
    const int cause = errno;
    (void)fclose(spool);
    if (copied) {
        reader->offset = 0;
        reader->ended = false;
        reader->bytes_read = bytes_read;
        reader->bytes_total = bytes_read + spooled;
    }
    errno = cause;
    return copied;
}

LineReader *lines_fork(LineReader *reader) {
    /* A pipe cannot be read twice, and a converter's state cannot be copied. */
    const bool needs_spool = reader->encoding != NULL || (reader->offset < 0 && !reader->ended);
    if (needs_spool && !spool_rest(reader)) {
        return NULL;
    }
    const int file = duplicate(reader->file);
    LineReader *fork = new_reader(file);
    if (fork != NULL) {
        memcpy(fork, reader, offsetof(LineReader, line));
        fork->file = file;
    }
    return fork;
}

void lines_close(LineReader *reader) {
    if (reader == NULL) {
        return;
    }
    close_converter(reader);
    (void)close(reader->file);
    free(reader);
}

/* Reading */

Line lines_peek(LineReader *reader) {
    if (reader->decoded_position == reader->decoded_length && reader->problem == NULL) {
        reader->decoded_position = 0;
        reader->decoded_length = decode_chunk(reader, reader->decoded);
        if (reader->decoded_length == 0 && reader->early_end.text[0] != '\0') {
            reader->problem = reader->early_end.text;
        }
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
            reader->problem = ZERO_BYTE_PROBLEM;
        } else if (length == LINE_MAX_BYTES) {
            reader->problem = "the line is longer than 1 MiB";
        } else {
            reader->line[length++] = (char)byte;
        }
    }
    reader->after_return = byte == '\r';
    reader->line[length] = '\0';
    if (reader->advice.text[0] == '\0' && reader->problem == NULL && !cell_is_utf8(reader->line)) {
        cause_set(&reader->advice, "; " ENCODING_ADVICE);
    }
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

const char *lines_advice(const LineReader *reader) {
    return reader->advice.text;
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
