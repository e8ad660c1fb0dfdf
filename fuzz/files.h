/* What the log and store targets share: a sound database to start from, bytes for its streams, and
 * the judgement of what an open makes of the result. */
#ifndef PAWL_FUZZ_FILES_H
#define PAWL_FUZZ_FILES_H

#include "db/storage/records.h"
#include "fuzz/world.h"
#include "recovery/store/folder.h"
#include "recovery/store/store.h"

enum { MAX_IMAGE_BYTES = 512 << 10, MAX_CHANGE_BYTES = 256 };

typedef struct file_image {
    size_t size;
    uint8_t bytes[MAX_IMAGE_BYTES];
} file_image;

typedef struct sound_files {
    file_image log;
    file_image store;
    store_head head;
    uint64_t hash;
} sound_files;

/* A database that crashed after a checkpoint, with about `count` entities of each archetype. The
 * first call makes it. */
const sound_files *get_sound_files(uint32_t count);

/* Bytes to put at an offset of a stream. */
typedef struct stream_change {
    record_header header;
    uint8_t bytes[MAX_CHANGE_BYTES];
} stream_change;

enum { MAX_CHANGES = 3 };

/* A value, an id, a register, a queued command with the registers that make it count, a journal of
 * notes, or anything at all. With the extras also a handle, bytes of the heap, a carrier, a queued
 * attach, or bytes of a departure. `command_bytes` is the queue's size so far. Returns the number
 * of changes. */
size_t take_changes(input *from, uint64_t *command_bytes, stream_change *changes);

/* Opens the scratch folder. Null if it is refused, which must name it and change no file. */
pawl_db *open_or_refuse(void);

/* Reads, changes, ticks, reopens and closes a world, all of which must work. */
void check_usable(pawl_db *db, bool crashes);

#endif
