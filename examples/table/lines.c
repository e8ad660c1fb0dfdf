#include "lines.h"

#include <errno.h>
#include <iconv.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { CHUNK_BYTES = 16384, END = -1, DOS_END_MARK = 0x1A };

struct LineReader {
    FILE *file;
    iconv_t converter;
    bool converts;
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
    if (!feof(reader->file) && !ferror(reader->file)) {
        reader->raw_length += fread(reader->raw + reader->raw_length, 1,
                                    CHUNK_BYTES - reader->raw_length, reader->file);
        if (ferror(reader->file)) {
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

LineReader *lines_open(const char *path) {
    LineReader *reader = calloc(1, sizeof *reader);
    if (reader == NULL) {
        return NULL;
    }
    reader->file = fopen(path, "rbe");
    if (reader->file == NULL) {
        free(reader);
        return NULL;
    }
    read_chunk(reader);
    const char *encoding = detect_encoding(reader);
    if (encoding != NULL) {
        reader->converter = iconv_open("UTF-8", encoding);
        reader->converts = (intptr_t)reader->converter != -1;
        if (!reader->converts) {
            reader->problem = "this system cannot convert the file's encoding; save it as UTF-8";
        }
    }
    return reader;
}

void lines_close(LineReader *reader) {
    if (reader == NULL) {
        return;
    }
    if (reader->converts) {
        (void)iconv_close(reader->converter);
    }
    (void)fclose(reader->file);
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

static int32_t next_byte(LineReader *reader) {
    if (reader->decoded_position == reader->decoded_length && reader->problem == NULL) {
        decode_chunk(reader);
    }
    if (reader->decoded_position == reader->decoded_length || reader->problem != NULL) {
        return END;
    }
    return (uint8_t)reader->decoded[reader->decoded_position++];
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
