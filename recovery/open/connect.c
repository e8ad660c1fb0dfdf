#include "recovery/open/connect.h"

#include "recovery/checkpoint/checkpointer.h"
#include "recovery/open/files.h"

static void measure_store(const db_files *files, pawl_db_stats *stats) {
    const store_stats sizes = store_get_stats(files->store);
    stats->store_file_bytes = sizes.file_bytes;
    stats->store_held_bytes = sizes.held_bytes;
    stats->checkpoints = checkpointer_count(files->checkpointer);
    stats->buffer_bytes += checkpointer_buffer_bytes(files->checkpointer);
}

static pawl_status read_store(void *context, uint32_t stream, uint64_t offset, uint8_t *bytes,
                              size_t size) {
    const db_files *files = ((const pawl_db *)context)->files;
    for (size_t done = 0, part = 0; done < size; done += part) {
        piece read;
        const size_t within = (offset + done) % PIECE_BYTES;
        read.key = (piece_key){stream, (offset + done) / PIECE_BYTES};
        part = min_u64(size - done, PIECE_BYTES - within);
        PAWL_TRY(store_read(files->store, &read));
        memcpy(bytes + done, read.bytes + within, part);
    }
    return PAWL_OK;
}

static void checkpoint(void *context, bool waits) {
    const pawl_db *db = context;
    if (!waits) {
        checkpointer_ask(db->files->checkpointer);
    } else if (wal_wait(db->world.log, wal_get_stats(db->world.log).sealed, NO_DEADLINE) ==
               PAWL_OK) {
        (void)checkpointer_catch_up(db->files->checkpointer, false);
    }
}

static void measure_image(const db_files *files, pawl_db_stats *stats) {
    const store_pages *pages = &files->source.image.pages;
    stats->store_file_bytes = pages->total * pages->page_bytes;
}

static pawl_status read_image(void *context, uint32_t stream, uint64_t offset, uint8_t *bytes,
                              size_t size) {
    const pawl_db *db = context;
    image *source = &db->files->source.image;
    const pawl_status status = image_read(source, stream, offset, bytes, size);
    return status == PAWL_CORRUPT && image_is_overtaken(source)
               ? FAIL(PAWL_EXPIRED, "the game has overwritten this snapshot of the store; roll "
                                    "back, and call pawl_db_refresh")
               : status;
}

static void do_without_checkpoint(void *context, bool waits) {
    (void)context;
    (void)waits;
}

void connect_files(pawl_db *db) {
    ASSERT(db->files != NULL);
    const bool is_reader = db->world.read_only;
    db->measure_files = is_reader ? measure_image : measure_store;
    db->world.storage.pager.source = is_reader
                                         ? (page_source){db, read_image, do_without_checkpoint}
                                         : (page_source){db, read_store, checkpoint};
}
