/* Worlds with a known past, and copies of their files to damage. */
#ifndef PAWL_TESTS_SUPPORT_WRECK_H
#define PAWL_TESTS_SUPPORT_WRECK_H

#include "fixture.h"

#include "wal/format.h"

typedef enum world_file { WORLD_LOG, WORLD_STORE, WORLD_LOCK, WORLD_FILES } world_file;

extern const char *const world_file_names[WORLD_FILES];

typedef struct file_image {
    uint8_t *bytes; /* null: the file is missing */
    size_t size;
} file_image;

typedef struct world_image {
    file_image files[WORLD_FILES];
} world_image;

world_image take_image(const fixture *test);
file_image copy_file_image(file_image original);
/* Replaces the fixture's folder. */
void install_image(const fixture *test, const world_image *image);
/* The files before `end` are on disk as in the image. */
void assert_image_stands(const fixture *test, const world_image *image, world_file end);
void free_image(world_image *image);

/* The sector's frame header, or null if it starts with none. */
wal_frame_header *frame_in_sector(file_image log, size_t sector);
/* The last frame of the span that ends in this commit. */
wal_frame_header *frame_of_commit(file_image log, uint64_t tsn);

typedef struct world_past {
    uint64_t last_tsn;
    uint64_t hashes[256]; /* by TSN */
} world_past;

/* Opens the fixture without threads, so that only the test decides when checkpoints run. */
void open_without_threads(fixture *test);
/* Drops the database as a crash would. */
void abandon_db(fixture *test);
/* Flushes the last commit, and notes its hash. */
void note_commit(const fixture *test, world_past *past);
/* Random commits, each a span of its own. */
void extend_past(fixture *test, world_past *past, uint32_t commits);
/* Leaves an open world whose store has pages of every kind, whose log has recycled extents, and
 * whose last `tail` commits follow the checkpoint. */
void build_past(fixture *test, world_past *past, uint32_t tail);

/* Salvages the fixture's folder. If that succeeds, asserts that the result is a world of the past.
 */
pawl_status salvage_past(const fixture *test, const world_past *past, pawl_salvage_report *report);

#endif
