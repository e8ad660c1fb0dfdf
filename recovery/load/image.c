/* Reads an image: each piece from the store, and then the log's records on top. */
#include "recovery/load/image.h"

#include "os/base/sort.h"
#include "recovery/store/replay.h"

enum { WINDOW_BYTES = 256 << 10, MAX_GAP_BYTES = 16 << 10, PATCHES_AHEAD = 16 };

static size_t seek_stored(const image *in, uint64_t word) {
    return word_search(in->stored, in->stored_count, sizeof *in->stored, word);
}

static size_t seek_patch(const image *in, uint64_t word) {
    return word_search(in->patches, in->patch_count, sizeof *in->patches, word);
}

uint64_t image_next_piece(const image *in, uint64_t word) {
    const size_t stored = seek_stored(in, word);
    const size_t patch = seek_patch(in, word);
    return min_u64(stored < in->stored_count ? in->stored[stored].word : NO_PIECE,
                   patch < in->patch_count ? in->patches[patch].word : NO_PIECE);
}

static uint64_t word_at(uint32_t stream, uint64_t offset) {
    return piece_word((piece_key){stream, offset / PIECE_BYTES});
}

bool image_is_patched(const image *in, uint32_t stream, uint64_t offset, size_t size) {
    const size_t patch = seek_patch(in, word_at(stream, offset));
    return patch < in->patch_count && in->patches[patch].word <= word_at(stream, offset + size - 1);
}

/* Reads the piece, and those after it up to `last_word` that lie close behind it. */
static pawl_status fill_window(image *in, size_t first, uint64_t last_word) {
    const uint64_t start = in->stored[first].offset;
    uint64_t end = start + in->stored[first].size;
    for (const stored_piece *next = &in->stored[first + 1];
         next < in->stored + in->stored_count && next->word <= last_word &&
         next->offset - end < MAX_GAP_BYTES && next->offset + next->size - start <= WINDOW_BYTES;
         next++) {
        end = next->offset + next->size;
    }
    in->window = in->window != NULL ? in->window : memory_allocate(in->os, WINDOW_BYTES);
    if (in->window == NULL) {
        return FAIL_MEMORY();
    }
    const int code = in->os->read(in->os, in->pages.file, in->window, end - start, start);
    in->window_offset = start;
    in->window_bytes = code == 0 ? end - start : 0;
    return code == 0 ? PAWL_OK : FAIL_OS(code, "%s: cannot read", in->store_path.text);
}

static pawl_status read_stored(image *in, uint64_t word, uint64_t last_word, uint8_t *bytes) {
    const size_t number = seek_stored(in, word);
    if (number == in->stored_count || in->stored[number].word != word) {
        memset(bytes, 0, PIECE_BYTES);
        return PAWL_OK;
    }
    const stored_piece *stored = &in->stored[number];
    if (in->window_bytes == 0 || stored->offset < in->window_offset ||
        stored->offset + stored->size > in->window_offset + in->window_bytes) {
        PAWL_TRY(fill_window(in, number, last_word));
    }
    const uint8_t *value = in->window + (stored->offset - in->window_offset);
    PAWL_TRY(piece_unwrap(in->store_path.text, in->head.identity, piece_of_word(word), value,
                          stored->size, bytes));
    /* A later commit may have put the same piece in the same place. */
    return memcmp(value, &stored->checksum, CHECKSUM_BYTES) == 0
               ? PAWL_OK
               : FAIL(PAWL_CORRUPT, "%s changed while it was read", in->store_path.text);
}

static pawl_status read_piece(image *in, uint64_t word, uint64_t last_word, uint8_t *bytes) {
    PAWL_TRY(read_stored(in, word, last_word, bytes));
    const uint64_t start = piece_of_word(word).number * PIECE_BYTES;
    for (size_t i = seek_patch(in, word); i < in->patch_count && in->patches[i].word == word; i++) {
        /* One piece's records lie all over the tail. */
        __builtin_prefetch(in->records.data +
                           in->patches[min_u64(i + PATCHES_AHEAD, in->patch_count - 1)].record);
        const record patch = record_at(in->records.data + in->patches[i].record);
        const uint64_t from = max_u64(patch.offset, start);
        const size_t size = min_u64(patch.offset + patch.size, start + PIECE_BYTES) - from;
        if (patch.bytes != NULL) {
            bytes_copy(bytes + (from - start), patch.bytes + (from - patch.offset), size);
        } else {
            memset(bytes + (from - start), 0, size);
        }
    }
    return PAWL_OK;
}

pawl_status image_read(image *in, uint32_t stream, uint64_t offset, void *bytes, size_t size) {
    uint8_t *to = bytes;
    const uint64_t last_word = word_at(stream, offset + size - 1);
    while (size > 0) {
        const size_t part = min_u64(size, PIECE_BYTES - offset % PIECE_BYTES);
        uint8_t whole[PIECE_BYTES];
        PAWL_TRY(
            read_piece(in, word_at(stream, offset), last_word, part == PIECE_BYTES ? to : whole));
        if (part < PIECE_BYTES) {
            memcpy(to, whole + offset % PIECE_BYTES, part);
        }
        to += part;
        offset += part;
        size -= part;
    }
    return PAWL_OK;
}

pawl_status image_verify(image *in, uint32_t stream) {
    const uint64_t last = word_at(stream, 0) + low_bits(PIECE_NUMBER_BITS);
    for (size_t i = seek_stored(in, word_at(stream, 0));
         i < in->stored_count && in->stored[i].word < last; i++) {
        uint8_t bytes[PIECE_BYTES];
        PAWL_TRY(read_stored(in, in->stored[i].word, last, bytes));
    }
    return PAWL_OK;
}

pawl_status image_stream_size(image *in, uint32_t stream, uint64_t *size) {
    const uint64_t first = word_at(stream, 0);
    *size = 0;
    for (uint64_t end = first + low_bits(PIECE_NUMBER_BITS);
         *size == 0 && image_next_piece(in, first) < end;) {
        const size_t stored = seek_stored(in, end);
        const size_t patch = seek_patch(in, end);
        uint8_t bytes[PIECE_BYTES];
        end = max_u64(stored > 0 ? in->stored[stored - 1].word : 0,
                      patch > 0 ? in->patches[patch - 1].word : 0);
        PAWL_TRY(read_piece(in, end, end, bytes));
        const size_t used = piece_trim(bytes, PIECE_BYTES);
        *size = used > 0 ? (end - first) * PIECE_BYTES + used : 0;
    }
    return PAWL_OK;
}

#define BLAMED_LOG ", or " LOG_FILE " beside it: "

pawl_status image_blame(const image *in, pawl_status status) {
    const char *path = in->store_path.text;
    return status == PAWL_CORRUPT &&
                   strncmp(pawl_last_error(), path, min_u64(strlen(path), ERROR_BYTES / 2)) != 0
               ? FAIL(status, "%s" BLAMED_LOG "%s", path, pawl_last_error())
               : status;
}

const char *image_unblame(const char *message) {
    const char *blamed = strstr(message, BLAMED_LOG);
    return blamed != NULL ? blamed + strlen(BLAMED_LOG) : message;
}
