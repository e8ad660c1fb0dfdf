/* One consistent state of a folder's streams: a commit of the store, under the log that follows it.
 * It holds the log's tail and 32 bytes for each piece, and reads the pieces as they are asked for.
 * It writes nothing. One thread at a time may use it, and it cannot be moved. */
#ifndef PAWL_RECOVERY_LOAD_IMAGE_H
#define PAWL_RECOVERY_LOAD_IMAGE_H

#include "os/base/error.h"
#include "recovery/store/folder.h"
#include "recovery/store/progress.h"
#include "recovery/store/store_pages.h"
#include "wal/reader.h"

#define NO_PIECE UINT64_MAX

/* Each of these two starts with a piece_word, and lies in an array in the order of those. */
typedef struct stored_piece {
    uint64_t word;
    uint64_t offset;
    uint64_t checksum;
    uint64_t size;
} stored_piece;

typedef struct piece_patch {
    uint64_t word;
    uint64_t record; /* where it starts in `records` */
} piece_patch;

typedef struct image {
    const os_table *os;
    file_access access;
    store_pages pages;
    store_head head;
    wal_reader reader; /* at the log's end */
    uint64_t discarded_bytes;

    /* With ACCESS_RESCUE a damaged log ends at the damage, and one that is lost at the checkpoint.
     */
    saved_error log_damage;
    bool log_lost;

    stored_piece *stored;
    size_t stored_count;
    size_t stored_capacity;
    byte_buffer records;
    piece_patch *patches;
    size_t patch_count;

    uint8_t *window; /* some of the store's bytes */
    uint64_t window_offset;
    uint64_t window_bytes;
    file_path store_path;
} image;

/* Opens the log too. In any case the caller closes the image, and then `log->file`. */
pawl_status image_open(image *opened, const folder *in, file_access access, wal_file *log,
                       progress *meter);

/* Frees its memory and lets its snapshot go. What it found at open can still be asked. */
void image_close(image *closed);

/* Whether a game has written the store since. Damage that was found may then be none. */
bool image_is_overtaken(const image *of);

/* Whether the folder holds a later state by now. */
pawl_status image_is_outdated(const image *of, const folder *in, bool *is_outdated);

/* The lowest piece_word from `word` on that the store or the log has bytes for, or NO_PIECE. */
uint64_t image_next_piece(const image *in, uint64_t word);

/* Whether the log changes any piece that holds some of these bytes. */
bool image_is_patched(const image *in, uint32_t stream, uint64_t offset, size_t size);

pawl_status image_read(image *in, uint32_t stream, uint64_t offset, void *bytes, size_t size);

/* Checks all of its pieces in the store. */
pawl_status image_verify(image *in, uint32_t stream);

/* Up to its last byte that is not zero. */
pawl_status image_stream_size(image *in, uint32_t stream, uint64_t *size);

/* Puts the store's path before the message of a PAWL_CORRUPT that lacks a file's. */
pawl_status image_blame(const image *in, pawl_status status);

/* The message without that path. */
const char *image_unblame(const char *message);

#endif
