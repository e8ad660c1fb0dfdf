#include "recovery/migrate/draft.h"

/* A larger commit would keep the disk from a running game for longer. */
enum { CACHE_PIECES = 1024 };

pawl_status draft_open(draft *opened, const folder *directory, const char *name, store_head head,
                       const byte_buffer *schema_bytes) {
    PAWL_TRY(store_create(directory->os, directory->path.text, name, head, schema_bytes,
                          &opened->store));
    return piece_cache_open(&opened->cache, directory->os, opened->store, CACHE_PIECES);
}

pawl_status draft_open_database(draft *opened, const folder *directory, uint64_t segment_bytes,
                                uint64_t tsn, const byte_buffer *schema_bytes) {
    const store_head head = {.identity = directory->os->random(directory->os),
                             .replay_from = {.sequence = tsn}};
    PAWL_TRY(folder_begin_database(directory, segment_bytes, head.identity));
    return draft_open(opened, directory, STORE_FILE, head, schema_bytes);
}

void draft_close(draft *closed) {
    piece_cache_close(&closed->cache);
    store_close(closed->store);
    *closed = (draft){0};
}

static pawl_status write_cache(draft *into, store_head head) {
    piece_cache_sort(&into->cache);
    PAWL_TRY(store_write(into->store, into->cache.pieces, into->cache.count, head));
    piece_cache_clear(&into->cache);
    return PAWL_OK;
}

static pawl_status drain(void *user) {
    draft *into = user;
    return write_cache(into, *store_get_head(into->store));
}

/* It takes two commits with a valid head, because damage to a meta page can select the commit
 * before the last. */
pawl_status draft_finish(draft *into) {
    store_head head = *store_get_head(into->store);
    head.version = FORMAT_VERSION;
    PAWL_TRY(write_cache(into, head));
    head.closed = !into->is_unclosed;
    return write_cache(into, head);
}

pawl_status draft_put(draft *into, uint32_t stream, uint64_t offset, const void *bytes,
                      size_t size) {
    return piece_cache_write(&into->cache, stream, offset, bytes, piece_trim(bytes, size), drain,
                             into);
}
