#include "recovery/draft.h"

/* A larger commit would keep the disk from a running game for longer. */
enum { CACHE_PIECES = 1024 };

pawl_status draft_open(draft *opened, const folder *in, const char *name, store_head head,
                       const byte_buffer *schema_bytes) {
    PAWL_TRY(store_create(in->os, in->path.text, name, head, schema_bytes, &opened->store));
    return piece_cache_open(&opened->cache, in->os, opened->store, CACHE_PIECES);
}

pawl_status draft_open_database(draft *opened, const folder *in, uint64_t segment_bytes,
                                uint64_t tsn, const byte_buffer *schema_bytes) {
    const store_head head = {
        .closed = 1, .identity = in->os->random(in->os), .replay_from = {.sequence = tsn}};
    PAWL_TRY(folder_begin_database(in, segment_bytes, head.identity));
    return draft_open(opened, in, STORE_FILE, head, schema_bytes);
}

void draft_close(draft *closed) {
    piece_cache_close(&closed->cache);
    store_close(closed->store);
    *closed = (draft){0};
}

pawl_status draft_flush(draft *into) {
    piece_cache_sort(&into->cache);
    PAWL_TRY(store_write(into->store, into->cache.pieces, into->cache.count,
                         *store_get_head(into->store)));
    piece_cache_clear(&into->cache);
    return PAWL_OK;
}

static pawl_status drain(void *user) {
    return draft_flush(user);
}

pawl_status draft_put(draft *into, uint32_t stream, uint64_t offset, const void *bytes,
                        size_t size) {
    return piece_cache_write(&into->cache, stream, offset, bytes, piece_trim(bytes, size), drain,
                             into);
}
