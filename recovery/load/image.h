/* An image is one consistent state of a folder's streams: an LMDB commit of the store, with the
 * log that follows it laid on top. It keeps the log's tail in `records` and 32 bytes for each
 * stored piece, and reads pieces on demand. It writes nothing. One thread at a time may use it,
 * and it cannot be moved.
 *
 * 1. `stored` lists each piece but the head once, by ascending piece_word. No value is larger
 *    than a checksum and a piece.
 * 2. `patches` has an entry for each record and each piece from its first change to its last. It is
 * sorted by piece_word and then in the log's order, so later records win. A coded record that is
 *    hidden has none.
 * 3. The log's tail reaches the head's `must_reach`. */
#ifndef PAWL_RECOVERY_LOAD_IMAGE_H
#define PAWL_RECOVERY_LOAD_IMAGE_H

#include "os/base/error.h"
#include "recovery/load/coded_tail.h"
#include "recovery/store/folder.h"
#include "recovery/store/progress.h"
#include "recovery/store/store_pages.h"
#include "wal/reader.h"

#define NO_PIECE UINT64_MAX

/* A value in the store, and its offset in the file. Like a piece_patch it starts with its
 * piece_word, for word_search. */
typedef struct stored_piece {
    uint64_t word;
    uint64_t offset;
    uint64_t checksum;
    uint64_t size;
} stored_piece;

typedef struct piece_patch {
    uint64_t word;
    uint64_t place; /* see patch_place */
} piece_patch;

/* Enough for the body of a record of parts, even if each is one byte. */
enum { PATCH_PART_BITS = 17 };

/* Packs where a record starts in `records`, and where in its body the first part starts that does
 * not end before the piece. The second is 0 for other forms. */
static inline uint64_t patch_place(uint64_t record_start, size_t part_start) {
    return record_start << PATCH_PART_BITS | part_start;
}

static inline uint64_t patch_record(const piece_patch *patch) {
    return patch->place >> PATCH_PART_BITS;
}

static inline size_t patch_part(const piece_patch *patch) {
    return patch->place & low_bits(PATCH_PART_BITS);
}

typedef struct image {
    const os_table *os;
    file_access access;
    store_pages pages;
    store_head head;
    wal_reader reader; /* at the log's end */
    uint64_t discarded_bytes;

    /* In a rescue, a damaged log is taken to end at the damage, and a lost one at the
     * checkpoint. */
    saved_error log_damage;
    bool log_lost;

    bool has_damaged_piece; /* a read has failed with a message that names the store */
    size_t blame_bytes;     /* the length of what image_blame put before the message */

    stored_piece *stored;
    size_t stored_count;
    size_t stored_capacity;
    byte_buffer records;
    coded_tail coded;
    piece_patch *patches;
    size_t patch_count;

    uint8_t *window; /* the bytes of the store's file that were read last */
    uint64_t window_offset;
    uint64_t window_bytes;
    file_path store_path;
} image;

/* Opens the folder's log into `log`, and reads the image. Even after a failure, the caller
 * closes the image and then `log->file`. */
pawl_status image_open(image *opened, const folder *directory, file_access access, wal_file *log,
                       progress *meter);

/* Frees the memory and closes the store's file, which ends the byte lock. The head, the log's
 * end and the next two functions stay usable. */
void image_close(image *closed);

/* Returns whether a game has written the store since the image was opened. If so, what looked
 * like damage may be none. */
bool image_is_overtaken(const image *contents);

/* Sets `*is_outdated` if the folder's log or store has moved on, or is another database's. */
pawl_status image_is_outdated(const image *contents, const folder *directory, bool *is_outdated);

/* Returns the lowest piece_word from `word` on that the store or the log has bytes for, or
 * NO_PIECE. */
uint64_t image_next_piece(const image *contents, uint64_t word);

/* Whether the log changes any piece that holds some of these bytes. */
bool image_is_patched(const image *contents, uint32_t stream, uint64_t offset, size_t size);

/* Reads bytes of a stream. Those never written are zeroes. Damage gives PAWL_CORRUPT. */
pawl_status image_read(image *contents, uint32_t stream, uint64_t offset, void *bytes, size_t size);

/* Verifies the checksum of each of a stream's stored pieces. */
pawl_status image_verify(image *contents, uint32_t stream);

/* Gives a stream's size, up to its last byte that is not zero. */
pawl_status image_stream_size(image *contents, uint32_t stream, uint64_t *size);

/* Returns `status`. If that is PAWL_CORRUPT and no piece has failed its check, the store and the
 * log disagree or hold something impossible, and the thread's message gets both their names in
 * front. Call it once for a failure. */
pawl_status image_blame(image *contents, pawl_status status);

/* Returns the thread's message without what image_blame has just put in front of it. */
const char *image_error_cause(const image *contents);

/* Asserts invariants 1 to 3 of an image that has opened successfully. */
void image_check_invariants(const image *contents);

#endif
