/* Changes a sound store, and opens the database. Pieces and the head go through the store's own
 * writer, which gives them the right checksums; keys and values go through LMDB, which gives them
 * none; and LMDB's pages are damaged in the file. */
#include "fuzz/extras.h"
#include "fuzz/files.h"

#include <lmdb.h>

enum { MAX_STEPS = 16, PAGE_HEADER_BYTES = 16, META_BYTES = 152, NODE_BYTES = 32 };

static void write_piece(store *in, piece *written) {
    CHECK_OK(store_write(in, &written, 1, *store_get_head(in)));
}

static void change_streams(input *from, store *in, uint64_t *command_bytes) {
    stream_change changes[MAX_CHANGES];
    const size_t count = take_changes(from, command_bytes, changes);
    for (size_t i = 0; i < count; i++) {
        const record_header *header = &changes[i].header;
        piece changed = {.key = {header->stream, header->offset / PIECE_BYTES}};
        const size_t at = header->offset % PIECE_BYTES;
        CHECK_OK(store_read(in, &changed));
        memcpy(changed.bytes + at, changes[i].bytes, min_u64(header->bytes, PIECE_BYTES - at));
        /* No offset gives the highest numbers. */
        changed.key.number = take_rarely(from, 16) ? take_number(from) : changed.key.number;
        write_piece(in, &changed);
    }
}

static void forge_pieces(input *from, store_head head) {
    store *in = NULL;
    uint64_t command_bytes = 0;
    CHECK_OK(store_open(fuzz_os(), scratch_folder(), &head, &in));
    for (int step = 0; step < MAX_STEPS && from->left > 0; step++) {
        const uint32_t choice = take_below(from, 8);
        if (choice < 5) {
            change_streams(from, in, &command_bytes);
        } else if (choice < 7) {
            take_damage(from, &head, sizeof head);
            head.identity = store_get_head(in)->identity; /* the writer takes no other */
        } else {
            piece described = {.key = {STREAM_SCHEMA, 0}};
            CHECK_OK(store_read(in, &described));
            take_damage(from, described.bytes, store_get_head(in)->schema_bytes);
            write_piece(in, &described);
        }
    }
    CHECK_OK(store_write(in, NULL, 0, head));
    store_close(in);
}

/* Deletes an entry, or puts it back with a key or value that is changed or of another size. */
static void damage_entry(input *from, MDB_cursor *cursor) {
    MDB_val old[2];
    int code = mdb_cursor_get(cursor, &old[0], &old[1], MDB_FIRST);
    for (uint32_t skipped = take_below(from, 32); code == 0 && skipped > 0; skipped--) {
        code = mdb_cursor_get(cursor, &old[0], &old[1], MDB_NEXT);
    }
    if (code != 0) {
        return;
    }
    uint8_t bytes[2][2 * OS_SECTOR_BYTES] = {0};
    MDB_val entry[2];
    for (size_t i = 0; i < 2; i++) {
        entry[i] = (MDB_val){old[i].mv_size, memcpy(bytes[i], old[i].mv_data, old[i].mv_size)};
    }
    const uint32_t choice = take_below(from, 5);
    if (choice == 0) {
        CHECK(mdb_cursor_del(cursor, 0) == 0);
        return;
    }
    if (choice == 1) {
        entry[0].mv_size = 1 + take_below(from, 24);
    } else if (choice == 2) {
        entry[1].mv_size = take_below(from, sizeof bytes[1]);
    } else {
        take_damage(from, bytes[choice - 3], max_u64(entry[choice - 3].mv_size, sizeof(uint64_t)));
    }
    CHECK(mdb_cursor_put(cursor, &entry[0], &entry[1], 0) == 0);
}

static void damage_entries(input *from) {
    MDB_env *environment = NULL;
    MDB_txn *txn = NULL;
    MDB_cursor *cursor = NULL;
    MDB_dbi entries = 0;
    CHECK(mdb_env_create(&environment) == 0);
    CHECK(mdb_env_open(environment, scratch_folder(), MDB_NOSYNC, 0666) == 0);
    CHECK(mdb_txn_begin(environment, NULL, 0, &txn) == 0);
    CHECK(mdb_dbi_open(txn, NULL, 0, &entries) == 0);
    CHECK(mdb_cursor_open(txn, entries, &cursor) == 0);
    for (int step = 0; step < MAX_STEPS && from->left > 0; step++) {
        damage_entry(from, cursor);
    }
    CHECK(mdb_txn_commit(txn) == 0);
    mdb_env_close(environment);
}

/* Most bytes of a page are under a piece's checksum, so this aims at the others. */
static void damage_page(input *from, file_image *image) {
    const size_t pages = image->size / OS_SECTOR_BYTES;
    uint8_t *page = image->bytes + take_below(from, pages) * OS_SECTOR_BYTES;
    switch (take_below(from, 6)) {
    case 0:
        take_damage(from, image->bytes + take_below(from, 2) * OS_SECTOR_BYTES, META_BYTES);
        break;
    case 1:
        take_damage(from, page, 2 * PAGE_HEADER_BYTES);
        break;
    case 2:
    case 3: {
        uint16_t node = 0;
        memcpy(&node, page + PAGE_HEADER_BYTES + take_below(from, 16) * sizeof node, sizeof node);
        take_damage(from, page + node % OS_SECTOR_BYTES, NODE_BYTES);
        break;
    }
    case 4:
        take_damage(from, page, OS_SECTOR_BYTES);
        break;
    default:
        memmove(page, image->bytes + take_below(from, pages + 1) * OS_SECTOR_BYTES,
                OS_SECTOR_BYTES);
    }
}

static void damage_pages(input *from, const file_image *sound) {
    static file_image image;
    image.size = sound->size;
    memcpy(image.bytes, sound->bytes, sound->size + OS_SECTOR_BYTES);
    const size_t cut = take_rarely(from, 16) ? take_below(from, 256) * 512 : 0;
    for (int step = 0; step < MAX_STEPS && from->left > 0; step++) {
        damage_page(from, &image);
    }
    write_scratch_file(STORE_FILE, image.bytes, image.size - min_u64(cut, image.size));
}

void fuzz_one(input *from) {
    extras_choose(from);
    /* Enough for LMDB to have branch and overflow pages. The extras make each input slower. */
    const sound_files *sound = get_sound_files(has_extras() ? 8 : 90);
    write_scratch_file(LOG_FILE, sound->log.bytes, sound->log.size);
    write_scratch_file(STORE_FILE, sound->store.bytes, sound->store.size);
    const bool crashes = take_rarely(from, 2);
    const uint32_t choice = take_below(from, 8);
    const bool forges = choice < 3;
    if (forges) {
        forge_pieces(from, sound->head);
    } else if (choice == 3) {
        damage_entries(from);
    } else {
        damage_pages(from, &sound->store);
    }
    pawl_db *db = open_or_refuse();
    if (db != NULL) {
        /* Damage gives an error, never wrong data. */
        CHECK(forges || world_hash(db) == sound->hash);
        check_usable(db, crashes);
    }
}
