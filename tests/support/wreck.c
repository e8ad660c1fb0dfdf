#include "wreck.h"

#include "recovery/open/testing.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

const char *const world_file_names[WORLD_FILES] = {"pawl.log", "data.mdb", "lock.mdb"};

static file_image allocate_image(size_t size) {
    const file_image image = {malloc(size + 1), size};
    assert_non_null(image.bytes);
    return image;
}

static file_image read_image(const fixture *test, world_file which) {
    const file_path path = path_within(&test->path, world_file_names[which]);
    FILE *file = fopen(path.text, "rb");
    if (file == NULL) {
        return (file_image){0};
    }
    const file_image image = allocate_image(size_of_file(&path));
    assert_int_equal(fread(image.bytes, 1, image.size, file), image.size);
    assert_int_equal(fclose(file), 0);
    return image;
}

world_image take_image(const fixture *test) {
    world_image image;
    for (world_file i = 0; i < WORLD_FILES; i++) {
        image.files[i] = read_image(test, i);
    }
    return image;
}

file_image copy_file_image(file_image original) {
    const file_image copy = allocate_image(original.size);
    memcpy(copy.bytes, original.bytes, original.size);
    return copy;
}

void install_image(const fixture *test, const world_image *image) {
    remove_path(&test->path);
    assert_int_equal(mkdir(test->path.text, 0777), 0);
    for (world_file i = 0; i < WORLD_FILES; i++) {
        const file_image *from = &image->files[i];
        if (from->bytes != NULL) {
            FILE *file = fopen(path_within(&test->path, world_file_names[i]).text, "wb");
            assert_non_null(file);
            assert_int_equal(fwrite(from->bytes, 1, from->size, file), from->size);
            assert_int_equal(fclose(file), 0);
        }
    }
}

void assert_image_stands(const fixture *test, const world_image *image, world_file end) {
    for (world_file i = 0; i < end && i < WORLD_FILES; i++) {
        const file_image now = read_image(test, i);
        const file_image *was = &image->files[i];
        assert_int_equal(now.bytes == NULL, was->bytes == NULL);
        assert_int_equal(now.size, was->size);
        assert_memory_equal(now.bytes, was->bytes, now.size);
        free(now.bytes);
    }
}

void free_image(world_image *image) {
    for (world_file i = 0; i < WORLD_FILES; i++) {
        free(image->files[i].bytes);
    }
}

wal_frame_header *frame_in_sector(file_image log, size_t sector) {
    wal_frame_header *header = (wal_frame_header *)(log.bytes + sector * OS_SECTOR_BYTES);
    return header->magic == WAL_FRAME_MAGIC ? header : NULL;
}

wal_frame_header *frame_of_commit(file_image log, uint64_t tsn) {
    wal_frame_header *found = NULL;
    for (size_t sector = 0; sector < log.size / OS_SECTOR_BYTES; sector++) {
        wal_frame_header *header = frame_in_sector(log, sector);
        if (header != NULL && header->sequence == tsn && header->flags == WAL_SEALED &&
            (found == NULL || header->position < found->position)) {
            found = header;
        }
    }
    assert_non_null(found);
    return found;
}

void open_without_threads(fixture *test) {
    static os_table threadless;
    threadless = os_linux;
    threadless.start_thread = NULL;
    test->os = &threadless;
    test->options.log_backend = PAWL_LOG_PWRITE;
    open_db(test);
}

void abandon_db(fixture *test) {
    db_abandon(test->db);
    test->db = NULL;
}

void note_commit(const fixture *test, world_past *past) {
    assert_ok(pawl_db_flush(test->db));
    past->last_tsn = stats_of(test).tsn.number;
    assert_in_range(past->last_tsn, 0, PAWL_COUNT(past->hashes) - 1);
    past->hashes[past->last_tsn] = hash_of(test);
}

void extend_past(fixture *test, world_past *past, uint32_t commits) {
    for (uint32_t i = 0; i < commits; i++) {
        pawl_txn *txn = begin(test);
        pawl_entity entity;
        assert_ok(spawn_player(txn, 1 + dice_below(&test->random, 1000), &entity));
        assert_ok(spawn_item(txn, entity, &entity));
        for (uint32_t chests = dice_below(&test->random, 5); chests > 0; chests--) {
            Blob blob;
            memset(&blob, 1 + (int)dice_below(&test->random, 255), sizeof blob);
            assert_ok(PAWL_SPAWN(txn, "Chest", &entity, PAWL_INITIAL(Blob, &blob)));
        }
        commit(txn);
        note_commit(test, past);
    }
}

void build_past(fixture *test, world_past *past, uint32_t tail) {
    open_without_threads(test);
    for (int round = 0; round < 10; round++) {
        extend_past(test, past, 7);
        fence_durably(test);
        assert_ok(pawl_db_checkpoint(test->db));
    }
    extend_past(test, past, tail);
}

pawl_status salvage_past(const fixture *test, const world_past *past, pawl_salvage_report *report) {
    fixture saved = *test;
    saved.path = path_within(&test->folder, "saved");
    const pawl_status status = pawl_salvage(test->path.text, saved.path.text, NULL, report);
    if (status != PAWL_OK) {
        assert_false(path_exists(&saved.path));
        return status;
    }
    open_db(&saved);
    const pawl_recovery found = recovery_of(&saved);
    assert_false(found.created);
    assert_int_equal(found.tsn.number, report->tsn.number);
    assert_int_equal(found.ticks_fenced, report->ticks_fenced);
    assert_int_equal(found.entities, report->entities);
    assert_in_range(report->vouched_tsn.number, report->tsn.number, past->last_tsn);
    assert_int_equal(hash_of(&saved), past->hashes[report->tsn.number]);
    add_player(&saved, 1);
    close_db(&saved);
    assert_ok(pawl_check(saved.path.text, NULL, NULL));
    remove_path(&saved.path);
    return PAWL_OK;
}
