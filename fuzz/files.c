#include "fuzz/files.h"
#include "fuzz/extras.h"

#include "db/api/db.h"
#include "db/schema/packed.h"
#include "db/storage/commands.h"
#include "db/storage/journal.h"
#include "recovery/open/files.h"
#include "recovery/open/testing.h"

#include <xxhash.h>

static pawl_status destroy_first_player(pawl_txn *txn, void *user) {
    (void)user;
    pawl_cursor *cursor = NULL;
    PAWL_TRY(pawl_cursor_open(txn, &(pawl_query){.archetype = "Player"}, &cursor));
    const pawl_run *run = pawl_cursor_next(cursor);
    return run != NULL ? pawl_txn_destroy(txn, run->entities[0]) : pawl_cursor_close(cursor);
}

static pawl_status drift(pawl_context *context, pawl_run *run) {
    Position *positions = PAWL_COLUMN_MUT(run, Position);
    for (uint32_t i = 0; i < run->count; i++) {
        positions[i].x += context->dt;
    }
    return PAWL_OK;
}

static pawl_status ring(pawl_context *context, const pawl_firing *firing) {
    (void)context;
    (void)firing;
    return PAWL_OK;
}

/* The divisor makes the runtime read and write its marks. */
static void check_tick(pawl_db *db) {
    const pawl_query moving = {.writes = "Position"};
    const pawl_timers timers = {"Timer.expiry", "Timer.period", .max_per_tick = 2};
    pawl_runtime *runtime = NULL;
    CHECK_OK(pawl_runtime_create(db, &(pawl_runtime_options){.profile_ticks = 1}, &runtime));
    CHECK_OK(pawl_runtime_add(
        runtime, &(pawl_system){"Drift", .each = drift, .query = &moving, .divisor = 2}));
    CHECK_OK(pawl_runtime_add(runtime, &(pawl_system){"Ring", .fire = ring, .timers = &timers}));
    if (has_extras()) {
        extras_add_watcher(runtime);
    }
    CHECK_OK(pawl_runtime_step(runtime, 0));
    CHECK_OK(pawl_runtime_step(runtime, 0));
    CHECK_OK(pawl_runtime_destroy(runtime));
}

const sound_files *get_sound_files(uint32_t count) {
    static sound_files both[2];
    sound_files *files = &both[has_extras()];
    if (files->log.size > 0) {
        return files;
    }
    const pawl_options options = world_options();
    pawl_db *db = NULL;
    empty_scratch_folder();
    CHECK_OK(world_open(&options, &db));
    CHECK_OK(world_populate(db, count));
    /* So that there are dead rows, free pages, and an older commit of the store. */
    CHECK_OK(pawl_db_checkpoint(db));
    CHECK_OK(pawl_txn_retry(db, NULL, 1, destroy_first_player, NULL, NULL));
    check_tick(db);
    if (has_extras()) {
        /* So that a departure waits. */
        CHECK_OK(pawl_txn_retry(db, NULL, 1, destroy_first_player, NULL, NULL));
    }
    files->hash = world_hash(db);
    CHECK_OK(pawl_db_checkpoint(db));
    files->head = *store_get_head(db->files->store);
    db_abandon(db);
    files->log.size = read_scratch_file(LOG_FILE, files->log.bytes, MAX_IMAGE_BYTES);
    files->store.size = read_scratch_file(STORE_FILE, files->store.bytes, MAX_IMAGE_BYTES);

    return files;
}

static stream_change word_change(uint32_t stream, uint64_t slot, uint64_t word) {
    stream_change change = {.header = {stream, sizeof word, slot * sizeof word}};
    memcpy(change.bytes, &word, sizeof word);
    return change;
}

static uint64_t take_id(input *from, uint32_t archetype, id_lane lane) {
    return take_rarely(from, 16) ? take_number(from)
                                 : id_make(archetype, lane, take_below(from, 16)).id;
}

/* Links and names are of use only if they can meet others. */
static void take_values(input *from, uint8_t *bytes, size_t size) {
    for (size_t at = 0; at < size; at += sizeof(uint64_t)) {
        const uint64_t word =
            take_rarely(from, 4)
                ? take_id(from, take_below(from, ARCHETYPE_COUNT), take_below(from, LANE_COUNT))
                : take_number(from);
        memcpy(bytes + at, &word, min_u64(sizeof word, size - at));
    }
}

static size_t take_command(input *from, uint32_t archetype, uint64_t *command_bytes,
                           stream_change *changes) {
    command_header header = {COMMAND_DESTROY, (uint16_t)archetype, 1, 0};
    size_t row_bytes = 0;
    id_lane lane = take_below(from, LANE_COUNT);
    if (take_rarely(from, 2)) {
        header.kind = COMMAND_SPAWN;
        header.count = take_below(from, 4);
        header.enabled = take_below(from, 16);
        lane = LANE_COMMANDS;
        for (uint32_t i = 0; i < COMPONENT_COUNT; i++) {
            row_bytes += archetype_has(archetype, i) ? world_components[i].size : 0;
        }
    }
    uint8_t *at = changes[0].bytes;
    memcpy(at, &header, sizeof header);
    at += sizeof header;
    take_values(from, at, round_up(row_bytes, sizeof(uint64_t)));
    at += round_up(row_bytes, sizeof(uint64_t));
    for (uint32_t i = 0; i < header.count; i++, at += sizeof(uint64_t)) {
        const uint64_t id = take_id(from, archetype, lane);
        memcpy(at, &id, sizeof id);
    }
    const uint32_t bytes = (uint32_t)(at - changes[0].bytes);
    changes[0].header = (record_header){STREAM_COMMANDS, bytes, *command_bytes};
    *command_bytes += bytes;
    changes[1] = word_change(STREAM_REGISTERS, REGISTER_COMMAND_BYTES, *command_bytes);
    changes[2] = word_change(STREAM_REGISTERS,
                             REGISTER_SEQUENCES + archetype * LANE_COUNT + LANE_COMMANDS, 14);
    return 3;
}

/* Replaces the agenda's journal with a few notes, whose slots and kinds may be out of range. */
static size_t take_notes(input *from, stream_change *changes) {
    uint8_t *at = changes[0].bytes;
    for (uint32_t i = 0, count = 1 + take_below(from, 4); i < count; i++) {
        const uint32_t slot = take_rarely(from, 4) ? take_below(from, 6) : i;
        *at++ = JOURNAL_NOTE;
        memcpy(at, &slot, sizeof slot);
        at += sizeof slot;
        *at++ = (uint8_t)take_below(from, NOTE_KINDS + 1);
        take_values(from, at, NOTE_WORDS * sizeof(uint64_t));
        at += NOTE_WORDS * sizeof(uint64_t);
    }
    const uint32_t bytes = (uint32_t)(at - changes[0].bytes);
    changes[0].header = (record_header){STREAM_AGENDA, bytes, 0};
    changes[1] = word_change(STREAM_REGISTERS, REGISTER_AGENDA_BYTES, bytes);
    return 2;
}

/* Packs a cause behind a value of Burning, whose room is `room`. Returns the end. */
static uint8_t *put_burning(uint8_t *value, size_t room) {
    static const char cause[PACKED_UNIT] = "lava";
    handle_put(value + offsetof(Burning, cause),
               (value_handle){
                   .place = room - offsetof(Burning, cause), .count = 4, .owner = HANDLE_PACKED});
    return (uint8_t *)memcpy(value + room, cause, sizeof cause) + sizeof cause;
}

static size_t take_attach(input *from, uint64_t *command_bytes, stream_change *changes) {
    const bool is_tag = take_rarely(from, 2);
    const command_header header = {take_rarely(from, 3) ? COMMAND_DETACH : COMMAND_ATTACH,
                                   is_tag ? STUNNED_TABLE : BURNING_TABLE, 1, 1};
    const uint64_t id = take_id(from, take_below(from, STUNNED_TABLE + 1), LANE_TRANSACTIONS);
    uint8_t *at = (uint8_t *)memcpy(changes[0].bytes, &header, sizeof header) + sizeof header;
    if (header.kind == COMMAND_ATTACH) {
        at = is_tag ? at + sizeof(uint64_t) : put_burning(at, sizeof(Burning));
    }
    const uint32_t bytes =
        (uint32_t)((uint8_t *)memcpy(at, &id, sizeof id) + sizeof id - changes[0].bytes);
    if (take_rarely(from, 2)) {
        take_damage(from, changes[0].bytes, bytes);
    }
    changes[0].header = (record_header){STREAM_COMMANDS, bytes, *command_bytes};
    *command_bytes += bytes;
    changes[1] = word_change(STREAM_REGISTERS, REGISTER_COMMAND_BYTES, *command_bytes);
    return 2;
}

/* A handle that has the owner of one of the first rows of Burning, and any place and size. */
static stream_change take_handle(input *from) {
    const uint32_t row = take_below(from, 4);
    const uint32_t size_class = take_below(from, HEAP_CLASSES + 1);
    value_handle handle = {.place = place_make(size_class, (uint32_t)take_number(from), 0)};
    handle.count = (uint32_t)take_number(from);
    handle.owner = handle_owner(id_make(PLAYER, LANE_TRANSACTIONS, row + 1),
                                offsetof(Burning, cause), handle.count);
    stream_change change = {.header = {BURNING_TABLE << 8, sizeof handle,
                                       row * sizeof(Burning) + offsetof(Burning, cause)}};
    memcpy(change.bytes, &handle, sizeof handle);
    return change;
}

/* The agenda of the sound files holds a departure, so a few bytes can break that. */
static size_t take_extra_changes(input *from, uint64_t *command_bytes, stream_change *changes) {
    static const uint32_t columns[] = {0, 1, COLUMN_ENABLED};
    const uint32_t choice = take_below(from, 6);
    const uint32_t table = ZONING_TABLE + take_below(from, STUNNED_TABLE + 1 - ZONING_TABLE);
    changes[0] = (stream_change){0};
    record_header *header = &changes[0].header;
    if (choice == 0) {
        return take_attach(from, command_bytes, changes);
    }
    if (choice == 1) {
        changes[0] = take_handle(from);
    } else if (choice == 2) {
        const uint64_t slot = take_number(from);
        changes[0] =
            word_change(table << 8 | COLUMN_IDS, slot,
                        take_id(from, take_below(from, STUNNED_TABLE + 1), LANE_TRANSACTIONS));
    } else {
        header->stream = choice == 3   ? table << 8 | TAKE_FROM(from, columns)
                         : choice == 4 ? STREAM_HEAP + take_below(from, HEAP_CLASSES + 1)
                                       : STREAM_AGENDA;
        header->offset = choice == 5 ? take_below(from, 1024) : take_number(from);
        header->bytes = 1 + take_below(from, 8);
        take_values(from, changes[0].bytes, header->bytes);
    }
    return 1;
}

size_t take_changes(input *from, uint64_t *command_bytes, stream_change *changes) {
    static const uint32_t columns[] = {0, 1, 2, 3, COLUMN_ENABLED};
    static const uint32_t registers[] = {0, REGISTER_SEQUENCES, REGISTER_SYSTEM_CLOCKS,
                                         REGISTER_COUNT - 4};
    if (has_extras() && !take_rarely(from, 4)) {
        return take_extra_changes(from, command_bytes, changes);
    }
    const uint32_t archetype = take_below(from, ARCHETYPE_COUNT);
    record_header *header = &changes[0].header;
    const uint32_t choice = take_below(from, 256);
    if (choice >= 240) {
        return take_notes(from, changes);
    }
    switch (choice % 5) {
    case 0:
        return take_command(from, archetype, command_bytes, changes);
    case 1: {
        const uint64_t slot = take_number(from);
        changes[0] = word_change(archetype << 8 | COLUMN_IDS, slot,
                                 take_id(from, archetype, take_below(from, LANE_COUNT)));
        return 1;
    }
    case 2: {
        uint32_t number = TAKE_FROM(from, registers);
        number += take_below(from, 6);
        changes[0] = word_change(STREAM_REGISTERS, number, take_number(from));
        return 1;
    }
    case 3:
        header->stream = archetype << 8 | TAKE_FROM(from, columns);
        break;
    default:
        header->stream = take_rarely(from, 2) ? STREAM_COMMANDS : (uint32_t)take_number(from);
    }
    header->offset = take_number(from);
    header->bytes = take_below(from, 33);
    take_values(from, changes[0].bytes, header->bytes);
    return 1;
}

static uint64_t hash_files(void) {
    static uint8_t bytes[2 * MAX_IMAGE_BYTES];
    const uint64_t log = XXH3_64bits(bytes, read_scratch_file(LOG_FILE, bytes, sizeof bytes));
    return XXH3_64bits_withSeed(bytes, read_scratch_file(STORE_FILE, bytes, sizeof bytes), log);
}

pawl_db *open_or_refuse(void) {
    const pawl_options options = world_options();
    const uint64_t before = hash_files();
    pawl_db *db = NULL;
    const pawl_status status = world_open(&options, &db);
    CHECK((status == PAWL_OK) == (db != NULL));
    if (status != PAWL_OK && status != PAWL_NO_MEMORY) {
        CHECK(status == PAWL_CORRUPT || status == PAWL_FOREIGN || status == PAWL_SCHEMA_MISMATCH);
        CHECK(status == PAWL_SCHEMA_MISMATCH ||
              strstr(pawl_last_error(), scratch_folder()) != NULL);
        CHECK(hash_files() == before);
    }
    cap_memory(LOOSE_MEMORY_BYTES);
    return db;
}

static pawl_status check_indexes_in(pawl_txn *txn, void *user) {
    (void)user;
    check_indexes(txn);
    if (has_extras()) {
        (void)extras_view(txn);
    }
    return PAWL_OK;
}

void check_usable(pawl_db *db, bool crashes) {
    const pawl_options options = world_options();
    pawl_db_stats before;
    pawl_db_stats after;
    CHECK_OK(pawl_db_get_stats(db, &before));
    CHECK_OK(pawl_txn_retry(db, NULL, 1, destroy_first_player, NULL, NULL));
    /* The files may have used up the ids, or taken the name. */
    const pawl_status spawned = world_populate(db, 1);
    CHECK(spawned == PAWL_OK || spawned == PAWL_LIMIT || spawned == PAWL_DUPLICATE);
    check_tick(db);
    CHECK_OK(pawl_txn_retry(db, NULL, 1, check_indexes_in, NULL, NULL));
    CHECK_OK(pawl_db_get_stats(db, &after));
    CHECK(after.ticks > before.ticks && after.tsn.number >= before.tsn.number);
    /* Open takes a count from 2^62 on for damage, and a forged one may just have passed that. */
    if (max_u64(max_u64(after.ticks, after.tsn.number),
                wal_get_stats(db->world.log).cursor.position) < bit(61)) {
        check_reopen(&options, &db, crashes);
    }
    db_abandon(db);
}
