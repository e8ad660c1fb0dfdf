/* Writes the worlds of story.h in today's format, to FOLDER/VERSION/closed and crashed, and those
 * of support/saga.h to saga-closed and saga-crashed. The build's target `formats` runs it on this
 * folder. */
#include "formats/story.h"
#include "support/saga.h"
#include "support/ticks.h"
#include "support/wreck.h"

#include "db/storage/records.h"
#include "recovery/open/testing.h"
#include "wal/codec.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

static void add_sea(const fixture *test, size_t number) {
    const float spot[] = {10 * (float)(number + 1), 20};
    pawl_entity sea;
    pawl_txn *txn = begin(test);
    assert_ok(PAWL_SPAWN(txn, "Sea", &sea, PAWL_INITIAL(pawl_realm, &story_sea)));
    assert_ok(
        PAWL_SPAWN(txn, "Ship", NULL, {"Berth", &sea, sizeof sea}, {"Spot", spot, sizeof spot}));
    commit(txn);
}

static void add_fleet(const fixture *test) {
    pawl_txn *txn = begin(test);
    for (uint32_t i = 0; i < STORY_FLEET; i++) {
        const float spot[] = {story_fleet_x(i), 40};
        assert_ok(PAWL_SPAWN(txn, "Ship", NULL, {"Berth", &SEA(2), sizeof(pawl_entity)},
                             {"Spot", spot, sizeof spot}));
    }
    commit(txn);
}

static void add_hero(const fixture *test, size_t number) {
    const pawl_entity hero = spawn_bare(test, "Hero");
    for (size_t i = 0; i < PAWL_COUNT(story_values); i++) {
        set_number(test, hero, story_values[i].name, story_values[i].of_hero[number]);
    }
    set_text(test, hero, "Name.text", story_names[number]);
    set_number(test, hero, "Aim.x", 5);
    set_number(test, hero, "Place.at", 0);
    set_number(test, spawn_bare(test, "Item"), "Owner.of", hero.id);
    add_sea(test, number);
}

static void live_until_the_checkpoint(fixture *test) {
    float places[STORY_MOTES];
    declare(test, STORY_SCHEMA "; Ghost = Place");
    open_without_threads(test);
    spawn_bare(test, "Ghost");
    add_hero(test, 0);
    CHANGES(test, {.archetype = "Ghost", .discard = true});
    test->options.schema_version = STORY_VERSION;
    migrate_to(test, STORY_SCHEMA);
    for (size_t i = 0; i < STORY_MOTES; i++) {
        places[i] = (float)(i + 1);
    }
    pawl_txn *txn = begin(test);
    assert_ok(pawl_txn_spawn(txn, "Mote", &(pawl_initial){"Place", places, sizeof *places}, 1,
                             STORY_MOTES, NULL));
    commit(txn);
    assert_ok(pawl_db_checkpoint(test->db));
}

/* Its divisor leaves a mark in the registers. */
static pawl_status rest(pawl_context *context) {
    (void)context;
    return PAWL_OK;
}

static pawl_status walk(pawl_context *context) {
    const float at = (float)context->tick + 1;
    return pawl_txn_write(pawl_context_txn(context), HERO(1), "Place", &at, sizeof at);
}

static bool is_last_tick(pawl_context *context) {
    return context->tick + 1 == STORY_TICKS;
}

static pawl_status queue(pawl_context *context) {
    pawl_commands *commands = pawl_context_commands(context);
    const pawl_initial owner = {"Owner", &HERO(2), sizeof(pawl_entity)};
    EXPECT(pawl_commands_spawn_many(commands, "Item", &owner, 1, 2, NULL, 0) == 2);
    EXPECT(pawl_commands_destroy(commands, ITEM(2)));
    return PAWL_OK;
}

static pawl_status drift(pawl_context *context, pawl_run *run) {
    static const float steps[STORY_TICKS] = {1, 1, 1, -3};
    float *spots = pawl_run_column_mut(run, "Spot", 2 * sizeof *spots);
    for (size_t i = 0; i < run->count; i++) {
        spots[2 * i + 1] += steps[context->tick];
    }
    return PAWL_OK;
}

static pawl_status tell(pawl_context *context) {
    pawl_writer *writer = NULL;
    PAWL_TRY(PAWL_WRITER(context, context->user, uint64_t, &writer));
    PAWL_PUSH(writer, uint64_t, &context->tick);
    return PAWL_OK;
}

static pawl_status keep_door(pawl_context *context) {
    pawl_clients *clients = pawl_context_clients(context);
    const pawl_client *joined = NULL;
    return pawl_clients_joined(clients, &joined) > 0
               ? pawl_clients_bind(clients, joined[0], HERO(1))
               : PAWL_OK;
}

static void add_client(const fixture *test) {
    pawl_hub *hub = NULL;
    pawl_client client;
    assert_ok(
        pawl_runtime_open_hub(test->runtime, &(pawl_hub_options){.admit = story_admit}, &hub));
    assert_ok(pawl_hub_join(hub, "", 0, &client));
}

static world_image crashed;

static pawl_status copy_files(pawl_context *context) {
    crashed = take_image(context->user);
    return PAWL_OK;
}

static void live_to_the_end(fixture *test) {
    add_hero(test, 1);
    add_fleet(test);
    set_enabled(test, HERO(2), "Bank", false);
    pawl_txn *txn = begin(test);
    for (uint32_t i = 1; i < FIRST_LIVING_MOTE; i++) {
        assert_ok(pawl_txn_destroy(txn, MOTE(i)));
    }
    commit(txn);
    db_tolerate_holes(test->db, 0);
    add_system(test, (pawl_system){.name = "rest", .run = rest, .divisor = 2});
    add_system(test, (pawl_system){.name = "door", .run = keep_door});
    add_client(test);
    add_system(test, (pawl_system){.name = "walk", .run = walk});
    pawl_queue *news = add_queue(test, (pawl_queue_options)PAWL_QUEUE("news", uint64_t, 16));
    add_system(test, (pawl_system){
                         .name = "drift", .each = drift, .query = &(pawl_query){.writes = "Spot"}});
    add_system(test, (pawl_system){.name = "tell", .run = tell, .emits = "news", .user = news});
    add_system(test, (pawl_system){.name = "hoard", .run = rest, .consumes = "news"});
    add_system(test, (pawl_system){.name = "queue",
                                   .run = queue,
                                   .should_run = is_last_tick,
                                   .durability = PAWL_IMMEDIATE});
    add_system(
        test,
        (pawl_system){.name = "copy", .run = copy_files, .should_run = is_last_tick, .user = test});
    /* Rows are sorted by cell only once a block is all of one realm. */
    set_number(test, SHIP(1), "Berth.sea", SEA(2).id);
    step(test, 1, STORY_TICK_NS);
    set_number(test, SHIP(1), "Berth.sea", SEA(1).id);
    step(test, STORY_TICKS - 1, STORY_TICK_NS);
    assert_true(stats_of(test).rows_moved > STORY_MOTES - FIRST_LIVING_MOTE);
    close_db(test);
}

/* Whether the log has a coded record of the fleet's positions that continues a chain. */
static bool has_chain(file_image log) {
    for (size_t at = 0; at + sizeof(record_header) + sizeof(codec_header) <= log.size; at++) {
        record_header record;
        codec_header coded;
        memcpy(&record, log.bytes + at, sizeof record);
        memcpy(&coded, log.bytes + at + sizeof record, sizeof coded);
        if (record.stream == (5 << 8 | 1) && (record.bytes & RECORD_FORM_MASK) == RECORD_CODED &&
            record.offset == 0 && coded.order > 0) {
            return true;
        }
    }
    return false;
}

/* The crashed log must hold the rarer things too: a span of several frames, a record of zeroes, a
 * chain of coded records. */
static void assert_log_is_varied(file_image log) {
    const uint32_t zeroes[] = {3 << 8 | 64, UINT32_C(0x80000000) | 8192};
    bool has_long_span = false;
    for (size_t sector = 0; sector < log.size / OS_SECTOR_BYTES; sector++) {
        const wal_frame_header *frame = frame_in_sector(log, sector);
        has_long_span |= frame != NULL && frame->flags != WAL_SEALED;
    }
    assert_true(has_long_span);
    assert_true(has_chain(log));
    assert_non_null(memmem(log.bytes, log.size, zeroes, sizeof zeroes));
}

static void keep(world_image image, const file_path *folder, const char *name) {
    install_image(&(fixture){.path = path_within(folder, name)},
                  &(world_image){{image.files[WORLD_LOG], image.files[WORLD_STORE]}});
    free_image(&image);
}

int main(int count, char **arguments) {
    if (count != 2) {
        fputs("usage: pawl-write-formats FOLDER\n", stderr);
        return 2;
    }
    setenv("CMOCKA_TEST_ABORT", "1", 1); /* or a failed assertion would say nothing */
    file_path folder;
    (void)snprintf(folder.text, sizeof folder.text, "%s/%d", arguments[1], FORMAT_VERSION);
    remove_path(&folder);
    assert_int_equal(mkdir(folder.text, 0777), 0);
    fixture world = {.path = path_within(&folder, "living"),
                     .options = {.log_segment_bytes = WAL_MIN_SEGMENT_BYTES, .schema_version = 1}};
    live_until_the_checkpoint(&world);
    live_to_the_end(&world);
    assert_log_is_varied(crashed.files[WORLD_LOG]);
    keep(crashed, &folder, "crashed");
    keep(take_image(&world), &folder, "closed");
    erase_db(&world);

    fixture saga = {.path = world.path, .options = {.log_segment_bytes = WAL_MIN_SEGMENT_BYTES}};
    live_saga(&saga, copy_files);
    close_db(&saga);
    keep(crashed, &folder, "saga-crashed");
    keep(take_image(&saga), &folder, "saga-closed");
    erase_db(&saga);
    return 0;
}
