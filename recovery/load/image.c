/* Reads an image: each piece from the store, and then the log's records on top. */
#include "recovery/load/image.h"

#include "os/base/sort.h"
#include "recovery/store/replay.h"

enum { WINDOW_BYTES = 256 << 10, MAX_GAP_BYTES = 16 << 10, PATCHES_AHEAD = 16 };

static size_t seek_stored(const image *contents, uint64_t word) {
    return word_search(contents->stored, contents->stored_count, sizeof *contents->stored, word);
}

static size_t seek_patch(const image *contents, uint64_t word) {
    return word_search(contents->patches, contents->patch_count, sizeof *contents->patches, word);
}

uint64_t image_next_piece(const image *contents, uint64_t word) {
    const size_t stored = seek_stored(contents, word);
    const size_t patch = seek_patch(contents, word);
    return min_u64(stored < contents->stored_count ? contents->stored[stored].word : NO_PIECE,
                   patch < contents->patch_count ? contents->patches[patch].word : NO_PIECE);
}

static uint64_t word_at(uint32_t stream, uint64_t offset) {
    return piece_word((piece_key){stream, offset / PIECE_BYTES});
}

bool image_is_patched(const image *contents, uint32_t stream, uint64_t offset, size_t size) {
    const size_t patch = seek_patch(contents, word_at(stream, offset));
    return patch < contents->patch_count &&
           contents->patches[patch].word <= word_at(stream, offset + size - 1);
}

/* Reads stored piece `first` into the window. The same read takes the pieces up to `last_word`
 * that closely follow it in the file. */
static pawl_status fill_window(image *contents, size_t first, uint64_t last_word) {
    const uint64_t start = contents->stored[first].offset;
    uint64_t end = start + contents->stored[first].size;
    for (const stored_piece *next = &contents->stored[first + 1];
         next < contents->stored + contents->stored_count && next->word <= last_word &&
         next->offset - end < MAX_GAP_BYTES && next->offset + next->size - start <= WINDOW_BYTES;
         next++) {
        end = next->offset + next->size;
    }
    contents->window =
        contents->window != NULL ? contents->window : memory_allocate(contents->os, WINDOW_BYTES);
    if (contents->window == NULL) {
        return FAIL_MEMORY();
    }
    const int code = contents->os->read(contents->os, contents->pages.file, contents->window,
                                        end - start, start);
    contents->window_offset = start;
    contents->window_bytes = code == 0 ? end - start : 0;
    return code == 0 ? PAWL_OK : FAIL_OS(code, "%s: cannot read", contents->store_path.text);
}

static pawl_status unwrap_stored(const image *contents, const stored_piece *stored,
                                 const uint8_t *value, uint8_t *bytes) {
    const char *path = contents->store_path.text;
    PAWL_TRY(piece_unwrap(path, contents->head.identity, piece_of_word(stored->word), value,
                          stored->size, bytes));
    /* A later LMDB commit may have put a newer version of the same piece at the same offset. */
    if (memcmp(value, &stored->checksum, CHECKSUM_BYTES) != 0) {
        return FAIL(PAWL_CORRUPT, "%s changed while it was read", path);
    }
    return PAWL_OK;
}

static pawl_status read_stored(image *contents, uint64_t word, uint64_t last_word, uint8_t *bytes) {
    const size_t number = seek_stored(contents, word);
    if (number == contents->stored_count || contents->stored[number].word != word) {
        memset(bytes, 0, PIECE_BYTES);
        return PAWL_OK;
    }
    const stored_piece *stored = &contents->stored[number];
    if (contents->window_bytes == 0 || stored->offset < contents->window_offset ||
        stored->offset + stored->size > contents->window_offset + contents->window_bytes) {
        PAWL_TRY(fill_window(contents, number, last_word));
    }
    const uint8_t *value = contents->window + (stored->offset - contents->window_offset);
    const pawl_status status = unwrap_stored(contents, stored, value, bytes);
    if (status == PAWL_CORRUPT) {
        contents->has_damaged_piece = true;
    }
    return status;
}

/* Copies what falls in the piece that begins at `start` of `size` bytes that go to `offset`. Null
 * `from` stands for zeroes. */
static inline void put_overlap(uint8_t *bytes, uint64_t start, uint64_t offset, const uint8_t *from,
                               size_t size) {
    const uint64_t first = max_u64(offset, start);
    const uint64_t end = min_u64(offset + size, start + PIECE_BYTES);
    if (first < end && from != NULL) {
        bytes_copy(bytes + (first - start), from + (first - offset), end - first);
    } else if (first < end) {
        memset(bytes + (first - start), 0, end - first);
    }
}

static void put_parts(uint8_t *bytes, uint64_t start, const record *parts, size_t at) {
    while (at < parts->size) {
        const part_header part = record_next_part(parts, &at);
        if (parts->offset + part.offset >= start + PIECE_BYTES) {
            return;
        }
        put_overlap(bytes, start, parts->offset + part.offset, parts->body + at - part.bytes,
                    part.bytes);
    }
}

static pawl_status read_piece(image *contents, uint64_t word, uint64_t last_word, uint8_t *bytes) {
    PAWL_TRY(read_stored(contents, word, last_word, bytes));
    const uint8_t *records = contents->records.data;
    const uint64_t start = piece_of_word(word).number * PIECE_BYTES;
    for (size_t i = seek_patch(contents, word);
         i < contents->patch_count && contents->patches[i].word == word; i++) {
        /* One piece's records are scattered over the log's tail, so fetch ahead. */
        const piece_patch *ahead =
            &contents->patches[min_u64(i + PATCHES_AHEAD, contents->patch_count - 1)];
        __builtin_prefetch(records + patch_record(ahead));
        __builtin_prefetch(records + patch_record(ahead) + patch_part(ahead) + CACHE_LINE_BYTES);
        __builtin_prefetch(records + patch_record(ahead) + patch_part(ahead));
        const uint64_t at = patch_record(&contents->patches[i]);
        const record patch = record_at(records + at);
        if (patch.form == RECORD_CODED) {
            const uint8_t *unit = NULL;
            PAWL_TRY(coded_tail_read(&contents->coded, records, at, &unit));
            put_overlap(bytes, start, patch.offset, unit, record_reach(&patch));
        } else if (patch.form == RECORD_OF_PARTS) {
            put_parts(bytes, start, &patch, patch_part(&contents->patches[i]));
        } else {
            put_overlap(bytes, start, patch.offset, patch.body, patch.size);
        }
    }
    return PAWL_OK;
}

pawl_status image_read(image *contents, uint32_t stream, uint64_t offset, void *bytes,
                       size_t size) {
    ASSERT(contents->os != NULL);
    uint8_t *to = bytes;
    const uint64_t last_word = word_at(stream, offset + size - 1);
    while (size > 0) {
        const size_t part = min_u64(size, PIECE_BYTES - offset % PIECE_BYTES);
        uint8_t whole[PIECE_BYTES];
        PAWL_TRY(read_piece(contents, word_at(stream, offset), last_word,
                            part == PIECE_BYTES ? to : whole));
        if (part < PIECE_BYTES) {
            memcpy(to, whole + offset % PIECE_BYTES, part);
        }
        to += part;
        offset += part;
        size -= part;
    }
    return PAWL_OK;
}

pawl_status image_verify(image *contents, uint32_t stream) {
    const uint64_t last = word_at(stream, 0) + low_bits(PIECE_NUMBER_BITS);
    for (size_t i = seek_stored(contents, word_at(stream, 0));
         i < contents->stored_count && contents->stored[i].word < last; i++) {
        uint8_t bytes[PIECE_BYTES];
        PAWL_TRY(read_stored(contents, contents->stored[i].word, last, bytes));
    }
    return PAWL_OK;
}

pawl_status image_stream_size(image *contents, uint32_t stream, uint64_t *size) {
    const uint64_t first = word_at(stream, 0);
    *size = 0;
    for (uint64_t end = first + low_bits(PIECE_NUMBER_BITS);
         *size == 0 && image_next_piece(contents, first) < end;) {
        const size_t stored = seek_stored(contents, end);
        const size_t patch = seek_patch(contents, end);
        uint8_t bytes[PIECE_BYTES];
        end = max_u64(stored > 0 ? contents->stored[stored - 1].word : 0,
                      patch > 0 ? contents->patches[patch - 1].word : 0);
        PAWL_TRY(read_piece(contents, end, end, bytes));
        const size_t used = piece_trim(bytes, PIECE_BYTES);
        *size = used > 0 ? (end - first) * PIECE_BYTES + used : 0;
    }
    return PAWL_OK;
}

#define BLAMED_LOG ", or " LOG_FILE " beside it: "

pawl_status image_blame(image *contents, pawl_status status) {
    if (status != PAWL_CORRUPT || contents->has_damaged_piece) {
        return status;
    }
    ASSERT(contents->blame_bytes == 0);
    contents->blame_bytes = strlen(contents->store_path.text) + strlen(BLAMED_LOG);
    return FAIL(status, "%s" BLAMED_LOG "%s", contents->store_path.text, pawl_last_error());
}

const char *image_error_cause(const image *contents) {
    ASSERT(contents->blame_bytes <= strlen(pawl_last_error()));
    return pawl_last_error() + contents->blame_bytes;
}

void image_check_invariants(const image *contents) {
    for (size_t i = 0; i < contents->stored_count; i++) {
        ASSERT(i == 0 || contents->stored[i - 1].word < contents->stored[i].word);
        ASSERT(contents->stored[i].size <= CHECKSUM_BYTES + PIECE_BYTES);
    }
    for (size_t i = 0; i < contents->patch_count; i++) {
        const piece_patch *patch = &contents->patches[i];
        ASSERT(i == 0 || patch[-1].word < patch->word ||
               (patch[-1].word == patch->word && patch[-1].place < patch->place));
        ASSERT(patch_record(patch) + sizeof(record_header) <= contents->records.size);
        const record change = record_at(contents->records.data + patch_record(patch));
        ASSERT(patch_record(patch) + record_bytes(&change) <= contents->records.size);
        ASSERT(word_at(change.stream, change.offset) <= patch->word &&
               patch->word <= word_at(change.stream, change.offset + record_reach(&change) - 1));
    }
    ASSERT(contents->reader.cursor.position >= contents->head.must_reach);
}
