/* Opens an image, and tells whether the folder has moved on since. It reads the store's head,
 * then the log's tail, and last the list of pieces. The tail comes early because a running game
 * will reuse its extents. */
#include "index/btree.h"
#include "recovery/load/image.h"
#include "recovery/store/replay.h"

#include "os/crew.h"
#include <inttypes.h>

enum { BYTE_LOCK_ATTEMPTS = 100, READ_AHEAD_BYTES = 2 << 20, MAX_READ_AHEAD_BYTES = 1 << 30 };
enum { LONG_TAIL_BYTES = 512 << 10, MAX_RESERVED_BYTES = 80 << 20 };

/* Returns `status`, except that a rescue saves PAWL_CORRUPT in `log_damage` and goes on. */
static pawl_status tolerate_damage(image *opened, pawl_status status) {
    if (status != PAWL_CORRUPT || opened->access < ACCESS_RESCUE) {
        return status;
    }
    error_save(&opened->log_damage, status);
    return PAWL_OK;
}

/* Opens the store's file at one LMDB commit. A reader takes that commit's byte lock (see
 * store.h), and starts again if the writer has committed meanwhile. */
static pawl_status take_snapshot(image *opened) {
    store_pages *pages = &opened->pages;
    for (uint32_t attempt = 1;; attempt++) {
        static const meta_choice choices[] = {
            [ACCESS_RESCUE] = META_NEWER, [ACCESS_RESCUE_OLDER] = META_OLDER};
        PAWL_TRY(
            store_pages_open(pages, opened->os, opened->store_path.text, choices[opened->access]));
        if (opened->access != ACCESS_READ) {
            return PAWL_OK;
        }
        opened->os->lock_byte(opened->os, pages->file, pages->commit);
        if (attempt == BYTE_LOCK_ATTEMPTS || !store_pages_have_moved(pages)) {
            return PAWL_OK;
        }
        store_pages_close(pages);
    }
}

static pawl_status read_head(void *user, const store_entry *entry) {
    image *opened = user;
    uint8_t value[CHECKSUM_BYTES + PIECE_BYTES];
    uint8_t bytes[PIECE_BYTES];
    if (entry->key.stream != STREAM_HEAD || entry->key.number != 0 || entry->size > sizeof value) {
        return PAWL_OK;
    }
    const int code =
        opened->os->read(opened->os, opened->pages.file, value, entry->size, entry->offset);
    if (code != 0) {
        return FAIL_OS(code, "%s: cannot read", opened->store_path.text);
    }
    PAWL_TRY(piece_unwrap(opened->store_path.text, 0, entry->key, value, entry->size, bytes));
    memcpy(&opened->head, bytes, sizeof opened->head);
    return PAWL_OK;
}

static pawl_status find_head(image *opened) {
    const store_head *head = &opened->head;
    const char *path = opened->store_path.text;
    PAWL_TRY(store_pages_walk(&opened->pages, WALK_LAST_ENTRY, read_head, opened));
    if (head->version > FORMAT_VERSION) {
        return FAIL(PAWL_FOREIGN, "%s has format %u, and Pawl %s reads format %d; use a newer Pawl",
                    path, head->version, PAWL_VERSION, FORMAT_VERSION);
    }
    if (head->version == 0 || !wal_cursor_is_possible(&head->replay_from)) {
        return FAIL(PAWL_CORRUPT, "%s is damaged, or no Pawl store: it has no valid head", path);
    }
    return PAWL_OK;
}

/* Returns the number of pieces from the first byte that a checked record changes to its last. */
static inline uint64_t count_pieces(const record *change, uint32_t reach) {
    const uint32_t skipped = change->form == RECORD_OF_PARTS && reach > 0
                                 ? record_next_part(change, &(size_t){0}).offset
                                 : 0;
    const uint64_t first = (change->offset + skipped) / PIECE_BYTES;
    return reach > 0 ? (change->offset + reach - 1) / PIECE_BYTES + 1 - first : 0;
}

/* Checks the records from `at` to the tail's end, links those that are coded, and counts the
 * patches of the others. */
static pawl_status check_records(image *opened, size_t at) {
    const byte_buffer *records = &opened->records;
    while (at < records->size) {
        record next;
        uint32_t reach = 0;
        PAWL_TRY(record_parse(records->data + at, records->size - at, &next, &reach));
        if (next.form == RECORD_CODED) {
            PAWL_TRY(coded_tail_add(&opened->coded, &next, at));
        } else if (next.stream == MARK_RESTART) {
            coded_tail_restart(&opened->coded);
        } else {
            opened->patch_count += count_pieces(&next, reach);
        }
        at += record_bytes(&next);
    }
    return PAWL_OK;
}

static pawl_status blame_log(const image *opened, pawl_status status) {
    return status == PAWL_CORRUPT
               ? FAIL(status, "%s: %s", opened->reader.log.path, pawl_last_error())
               : status;
}

/* These two write the patches of the record that starts `at` bytes into the tail, and return their
 * end. */

static piece_patch *list_parts(piece_patch *patch, const record *parts, size_t at) {
    uint64_t number = 0; /* of the next piece that has no patch */
    for (size_t next = 0; next < parts->size;) {
        const size_t start = next;
        const part_header part = record_next_part(parts, &next);
        const uint64_t offset = parts->offset + part.offset;
        for (number = start > 0 ? number : offset / PIECE_BYTES;
             number * PIECE_BYTES < offset + part.bytes; number++) {
            *patch++ = (piece_patch){piece_word((piece_key){parts->stream, number}),
                                     patch_place(at, start)};
        }
    }
    return patch;
}

static piece_patch *list_run(piece_patch *patch, const record *run, size_t at) {
    const uint64_t count = count_pieces(run, record_reach(run));
    for (uint64_t i = 0; i < count; i++) {
        *patch++ =
            (piece_patch){piece_word((piece_key){run->stream, run->offset / PIECE_BYTES + i}),
                          patch_place(at, 0)};
    }
    return patch;
}

static void list_patches(const image *opened) {
    piece_patch *patch = opened->patches;
    size_t version = 0;
    for (size_t at = 0; at < opened->records.size;) {
        const record next = record_at(opened->records.data + at);
        if (next.form == RECORD_OF_PARTS) {
            patch = list_parts(patch, &next, at);
        } else if (next.form != RECORD_CODED || !opened->coded.versions[version++].is_hidden) {
            patch = list_run(patch, &next, at);
        }
        at += record_bytes(&next);
    }
    ASSERT(patch == opened->patches + opened->patch_count);
}

static pawl_status sort_patches(image *opened) {
    const coded_tail *coded = &opened->coded;
    for (size_t i = 0; i < coded->version_count; i++) {
        if (!coded->versions[i].is_hidden) {
            const record shown = record_at(opened->records.data + coded->versions[i].record);
            opened->patch_count += count_pieces(&shown, record_reach(&shown));
        }
    }
    if (opened->patch_count == 0) {
        return PAWL_OK;
    }
    opened->patches = memory_allocate_large(opened->os, opened->patch_count * sizeof(piece_patch));
    if (opened->patches == NULL) {
        return FAIL_MEMORY();
    }
    list_patches(opened);
    return crew_sort(opened->os, (uint64_t *)opened->patches, opened->patch_count, 1);
}

/* Reserves room for a long tail at once. Growing by steps would copy it, and fault its memory in
 * twice. */
static pawl_status reserve_records(image *opened) {
    wal_reader *reader = &opened->reader;
    byte_buffer *records = &opened->records;
    if (records->capacity >= LONG_TAIL_BYTES ||
        records->size + reader->span.size < LONG_TAIL_BYTES / 2) {
        return PAWL_OK;
    }
    uint64_t reach = 0;
    PAWL_TRY(wal_reader_newest_end(reader, &reach));
    const uint64_t bytes = min_u64(reach - reader->start, MAX_RESERVED_BYTES);
    return MEMORY_RESERVE(opened->os, records->data, records->capacity,
                          max_u64(bytes, LONG_TAIL_BYTES));
}

static pawl_status read_span(image *opened, bool *found) {
    wal_reader *reader = &opened->reader;
    PAWL_TRY(wal_reader_next(reader, UINT64_MAX, found));
    if (!*found) {
        return PAWL_OK;
    }
    const size_t start = opened->records.size;
    PAWL_TRY(reserve_records(opened));
    PAWL_TRY(buffer_append(opened->os, &opened->records, reader->span.data, reader->span.size));
    return blame_log(opened, check_records(opened, start));
}

/* Checks that no frames lie past the end of the log. Beside a running game such frames are not
 * damage if the log turns out to have grown. */
static pawl_status check_end(image *opened) {
    const pawl_status status = wal_reader_check_end(&opened->reader, &opened->discarded_bytes);
    if (status != PAWL_CORRUPT || opened->access != ACCESS_READ) {
        return tolerate_damage(opened, status);
    }
    bool found = false;

    wal_reader_drop_cache(&opened->reader);
    PAWL_TRY(read_span(opened, &found));
    opened->discarded_bytes = 0;
    return found ? PAWL_OK : status;
}

static pawl_status read_tail(image *opened, const wal_file *log) {
    const os_table *os = opened->os;
    PAWL_TRY(wal_reader_open(&opened->reader, log, NULL, &opened->head.replay_from));
    opened->reader.skips_bad_sectors = opened->access >= ACCESS_RESCUE;
    /* A reader fixes its end in advance, or it might never catch up with a fast game. */
    uint64_t reach = UINT64_MAX;
    if (opened->access == ACCESS_READ) {
        PAWL_TRY(wal_reader_newest_end(&opened->reader, &reach));
    }
    bool found = true;
    while (found && opened->reader.cursor.position <= reach) {
        PAWL_TRY(read_span(opened, &found));
    }
    PAWL_TRY(found ? PAWL_OK : check_end(opened));
    if (opened->reader.met_bad_sector) {
        PAWL_TRY(tolerate_damage(
            opened, FAIL(PAWL_CORRUPT, "%s has sectors that cannot be read", log->path)));
    }
    /* The game's own sync of the last span may be unfinished, and a reader must show only what
     * is durable. */
    const int code = opened->access == ACCESS_READ ? os->sync(os, log->file) : 0;
    if (code != 0 && code != EROFS && code != EINVAL) {
        return FAIL_OS(code, "%s: cannot sync", log->path);
    }
    return PAWL_OK;
}

static pawl_status follow_log(image *opened, wal_file *log) {
    const store_head *head = &opened->head;
    if (opened->log_damage.status == PAWL_OK && head->identity != log->identity) {
        PAWL_TRY(tolerate_damage(
            opened, FAIL(PAWL_CORRUPT, "%s and " LOG_FILE " beside it are not of the same database",
                         opened->store_path.text)));
    }
    /* If only the log's header is damaged its frames may be whole, which their chained checksums
     * will show. */
    const bool lacks_header = log->identity == 0 && log->segment_bytes > 0;
    log->identity = lacks_header ? head->identity : log->identity;
    opened->log_lost = opened->log_damage.status != PAWL_OK && !lacks_header;
    opened->reader.cursor = head->replay_from;
    PAWL_TRY(opened->log_lost ? PAWL_OK : read_tail(opened, log));
    if (opened->reader.cursor.position < head->must_reach) {
        return FAIL(PAWL_CORRUPT,
                    "%s is damaged: it ends at position %" PRIu64 ", and the store, which was in "
                    "the middle of a checkpoint, needs it up to %" PRIu64,
                    log->path, opened->reader.cursor.position, head->must_reach);
    }
    return PAWL_OK;
}

typedef struct listing {
    image *image;
    progress *meter;
    uint64_t digest;
} listing;

static pawl_status list_piece(void *user, const store_entry *entry) {
    listing *list = user;
    image *into = list->image;
    if (!stream_is_possible(entry->key.stream) ||
        entry->key.number > STREAM_LIMIT_BYTES / PIECE_BYTES ||
        entry->size > CHECKSUM_BYTES + PIECE_BYTES) {
        return FAIL(PAWL_CORRUPT, "%s is damaged: it holds an impossible piece",
                    into->store_path.text);
    }
    if (entry->key.stream == STREAM_HEAD && entry->key.number == 0) {
        return PAWL_OK;
    }
    PAWL_TRY(MEMORY_RESERVE(into->os, into->stored, into->stored_capacity, into->stored_count + 1));
    into->stored[into->stored_count++] =
        (stored_piece){piece_word(entry->key), entry->offset, entry->checksum, entry->size};
    list->digest += entry->checksum;
    return progress_add(list->meter, PIECE_BYTES);
}

static pawl_status list_pieces(image *opened, progress *meter) {
    listing list = {opened, meter, 0};
    PAWL_TRY(progress_begin(meter, "checking the store", opened->pages.entries * PIECE_BYTES));
    PAWL_TRY(store_pages_walk(&opened->pages,
                              opened->access >= ACCESS_RESCUE ? WALK_MAIN_TREE : WALK_BOTH_TREES,
                              list_piece, &list));
    if (list.digest != opened->head.digest ||
        opened->head.schema_bytes > opened->stored_count * PIECE_BYTES) {
        return FAIL(PAWL_CORRUPT, "%s is damaged: pieces are missing or stale",
                    opened->store_path.text);
    }
    return progress_end(meter);
}

/* Asks the kernel to read the store ahead. The walk jumps about, and would otherwise fetch an
 * uncached file a page at a time. */
static void read_ahead(const image *opened) {
    const store_pages *pages = &opened->pages;
    const uint64_t bytes =
        min_u64(pages->total, MAX_READ_AHEAD_BYTES / pages->page_bytes) * pages->page_bytes;
    for (uint64_t offset = 0; offset < bytes; offset += READ_AHEAD_BYTES) {
        opened->os->read_ahead(opened->os, pages->file, offset, READ_AHEAD_BYTES);
    }
}

pawl_status image_open(image *opened, const folder *directory, file_access access, wal_file *log,
                       progress *meter) {
    *opened = (image){.os = directory->os,
                      .access = access,
                      .coded = {.os = directory->os},
                      .store_path = folder_path(directory->path.text, directory->store_file)};
    PAWL_TRY(tolerate_damage(opened, folder_open_log(directory, access, log)));
    PAWL_TRY(take_snapshot(opened));
    PAWL_TRY(find_head(opened));
    PAWL_TRY(follow_log(opened, log));
    /* Reading ahead any sooner would delay the log's tail. The sort gives the data time to
     * arrive. */
    read_ahead(opened);
    PAWL_TRY(blame_log(opened, coded_tail_finish(&opened->coded, opened->records.data)));
    PAWL_TRY(sort_patches(opened));
    PAWL_TRY(list_pieces(opened, meter));
    if (HAS_ASSERTIONS) {
        image_check_invariants(opened);
    }
    return PAWL_OK;
}

void image_close(image *closed) {
    if (closed->os == NULL) {
        return;
    }
    const wal_cursor end = closed->reader.cursor;
    wal_reader_close(&closed->reader);
    closed->reader.cursor = end;
    store_pages_close(&closed->pages);
    buffer_release(closed->os, &closed->records);
    coded_tail_release(&closed->coded);
    memory_release(closed->os, closed->stored);
    if (closed->patches != NULL) {
        memory_release_large(closed->os, closed->patches,
                             closed->patch_count * sizeof(piece_patch));
    }
    memory_release(closed->os, closed->window);
    closed->os = NULL;
}

/* Returns whether the store has another generation by now. The meta pages cannot tell, because a
 * migration's new store can have the same ones as the old. */
static bool has_migrated(const image *contents) {
    saved_error before = {0};
    error_save(&before, PAWL_ABORTED);
    image now = {.os = contents->pages.os, .store_path = contents->store_path};
    const bool differs =
        store_pages_open(&now.pages, now.os, now.store_path.text, META_AGREED) == PAWL_OK &&
        find_head(&now) == PAWL_OK && now.head.generation != contents->head.generation;
    store_pages_close(&now.pages);
    (void)error_restore(&before);
    return differs;
}

bool image_is_overtaken(const image *contents) {
    return contents->pages.os != NULL &&
           (store_pages_have_moved(&contents->pages) || has_migrated(contents));
}

static pawl_status log_goes_on(const image *contents, const wal_file *log, bool *goes_on) {
    wal_reader reader;
    pawl_status status = wal_reader_open(&reader, log, NULL, &contents->reader.cursor);
    if (status == PAWL_OK) {
        status = wal_reader_next(&reader, UINT64_MAX, goes_on);
    }
    wal_reader_close(&reader);
    return status;
}

pawl_status image_is_outdated(const image *contents, const folder *directory, bool *is_outdated) {
    wal_file log;
    pawl_status status = folder_open_log(directory, ACCESS_READ, &log);
    *is_outdated = status == PAWL_OK && log.identity != contents->head.identity;
    if (status == PAWL_OK && !*is_outdated) {
        status = log_goes_on(contents, &log, is_outdated);
    }
    if (log.file.handle >= 0) {
        directory->os->close(directory->os, log.file);
    }
    /* The store is looked at last, because the log reuses no extent before the store has moved
     * on. */
    *is_outdated = *is_outdated || image_is_overtaken(contents);
    return status;
}
