/* Records of every form, made by the test and put into the log with right checksums. An open and a
 * checkpoint must make the same of sound ones, and an open must refuse the others. */
#include "support/wreck.h"

#include "db/api/db.h"
#include "db/storage/marks.h"
#include "wal/codec.h"

#include <stdlib.h>
#include <string.h>

enum { CHESTS = 10, STREAM_BYTES = CHESTS * sizeof(Blob), UNITS = 4, MAX_SPAN_BYTES = 1 << 20 };

/* The last overlaps two others. */
static const uint32_t unit_offsets[UNITS] = {0, CODEC_UNIT_BYTES, 2 * CODEC_UNIT_BYTES, 9001};

typedef struct forge {
    fixture *test;
    uint32_t stream; /* of the chests' blobs */
    pawl_entity chests[CHESTS];
    uint8_t model[STREAM_BYTES];
    codec_chain chains[UNITS + 1]; /* the last is for lone units */
    uint32_t memory[UNITS + 1][2][CODEC_UNIT_WORDS];
    codec_scratch scratch;
    size_t size;
    uint8_t span[MAX_SPAN_BYTES];
} forge;

static forge *begin_forge(fixture *test) {
    static forge made;
    memset(&made, 0, sizeof made);
    made.test = test;
    for (uint32_t i = 0; i <= UNITS; i++) {
        made.chains[i] = (codec_chain){0, made.memory[i][0], made.memory[i][1]};
    }
    test->options.checkpoint_bytes = 64 << 20;
    open_without_threads(test);
    pawl_txn *txn = begin(test);
    for (uint32_t i = 0; i < CHESTS; i++) {
        assert_ok(PAWL_SPAWN(txn, "Chest", &made.chests[i], PAWL_INITIAL(Blob, &(Blob){{0}})));
    }
    commit(txn);
    assert_ok(pawl_db_checkpoint(test->db));
    made.stream = stream_of(&test->db->world.schema.archetypes[id_archetype(made.chests[0])], 0);
    return &made;
}

/* Returns where the body is. A null `body` adds none. */
static uint8_t *add_record(forge *log, uint32_t stream, uint64_t offset, uint32_t form,
                           const void *body, size_t size) {
    const size_t bytes = body != NULL ? size : 0;
    assert_true(log->size + sizeof(record_header) + bytes <= MAX_SPAN_BYTES);
    uint8_t *at = record_begin(log->span + log->size, stream, offset, form | size);
    memcpy(at, body != NULL ? body : "", bytes);
    log->size += sizeof(record_header) + bytes;
    return at;
}

static void write_span(forge *log) {
    wal *target = log->test->db->world.log;
    const wal_point last = wal_get_stats(target).sealed;
    uint8_t *space = NULL;
    assert_ok(wal_reserve(target, log->size, true, &space));
    memcpy(space, log->span, log->size);
    assert_ok(wal_wait(target, wal_append(target, log->size, last.sequence, last.ticks, WAL_LAZY),
                       NO_DEADLINE));
    log->size = 0;
}

static void add_restart(forge *log) {
    add_record(log, MARK_RESTART, 0, RECORD_PLAIN, NULL, 0);
    for (uint32_t i = 0; i < UNITS; i++) {
        log->chains[i].words = 0;
    }
}

/* Changes one byte in `odds` of a unit in the model, and codes it. Returns where the body is. */
static uint8_t *add_coded(forge *log, uint32_t number, uint32_t words, bool is_lone,
                          uint32_t odds) {
    static uint32_t unit[CODEC_UNIT_WORDS];
    static uint8_t body[CODEC_MAX_BYTES];
    uint8_t *bytes = log->model + unit_offsets[number];
    for (size_t i = 0; i < words * sizeof *unit; i++) {
        bytes[i] = (uint8_t)(bytes[i] + dice_one_in(&log->test->random, odds));
    }
    memcpy(unit, bytes, words * sizeof *unit);
    codec_chain *chain = &log->chains[is_lone ? UNITS : number];
    chain->words = is_lone || chain->words > words ? 0 : chain->words;
    const size_t size = codec_encode(chain, unit, words, &log->scratch, body);
    body[offsetof(codec_header, flags)] |= is_lone ? CODEC_LONE : 0;
    return add_record(log, log->stream, unit_offsets[number], RECORD_CODED, body, size);
}

static void scramble(forge *log, size_t offset, size_t size) {
    for (size_t i = 0; i < size; i++) {
        log->model[offset + i] = (uint8_t)dice_roll(&log->test->random);
    }
}

static void add_parts(forge *log, uint32_t offset) {
    static uint8_t body[2 * CODEC_UNIT_BYTES];
    dice *random = &log->test->random;
    size_t size = 0;
    for (uint32_t at = dice_below(random, 9000); at < CODEC_UNIT_BYTES;
         at += dice_below(random, 5000)) {
        const part_header part = {
            (uint16_t)at, (uint16_t)min_u64(1 + dice_below(random, 900), CODEC_UNIT_BYTES - at)};
        scramble(log, offset + at, part.bytes);
        memcpy(body + size, &part, sizeof part);
        memcpy(body + size + sizeof part, log->model + offset + at, part.bytes);
        size += sizeof part + part.bytes;
        at += part.bytes;
    }
    add_record(log, log->stream, offset, RECORD_OF_PARTS, body, size);
}

static void add_any_record(forge *log) {
    dice *random = &log->test->random;
    const uint32_t choice = dice_below(random, 20);
    const uint32_t number = dice_below(random, UNITS);
    const uint32_t size = dice_below(random, 3000);
    const uint32_t offset = dice_below(random, STREAM_BYTES - size);
    if (choice < 12) {
        const uint32_t last = log->chains[number].words;
        const uint32_t words =
            last > 0 && choice > 4 ? last : 1 + dice_below(random, CODEC_UNIT_WORDS);
        add_coded(log, number, words, choice < 2, dice_one_in(random, 2) ? 2 : 100);
    } else if (choice < 14) {
        add_parts(log, unit_offsets[number]);
    } else if (choice < 17) {
        scramble(log, offset, size);
        add_record(log, log->stream, offset, RECORD_PLAIN, log->model + offset, size);
    } else if (choice == 17) {
        memset(log->model + offset, 0, size);
        add_record(log, log->stream, offset, RECORD_OF_ZEROES, NULL, size);
    } else if (choice == 18) {
        add_record(log, LAST_MARK, UINT64_MAX, RECORD_PLAIN, "unknown", 7);
    } else {
        add_restart(log);
    }
}

static void reopen_and_compare(const forge *log) {
    abandon_db(log->test);
    open_db(log->test);
    pawl_txn *txn = begin(log->test);
    for (uint32_t i = 0; i < CHESTS; i++) {
        Blob blob;
        assert_ok(PAWL_READ(txn, log->chests[i], Blob, &blob));
        assert_memory_equal(&blob, log->model + i * sizeof blob, sizeof blob);
    }
    roll_back(txn);
}

static void any_mix_of_records_replays_and_checkpoints_as_the_model_says(fixture *test) {
    forge *log = begin_forge(test);
    for (int round = 0; round < WORKLOAD(40, 5); round++) {
        name_variant(test, "round %d", round);
        add_restart(log);
        for (uint32_t spans = 1 + dice_below(&test->random, 3); spans > 0; spans--) {
            for (uint32_t records = 1 + dice_below(&test->random, 20); records > 0; records--) {
                add_any_record(log);
            }
            write_span(log);
        }
        reopen_and_compare(log);
        assert_true(recovery_of(test).replayed_bytes > 0);
        if (dice_one_in(&test->random, 2)) {
            assert_ok(pawl_db_checkpoint(test->db));
            reopen_and_compare(log);
            assert_int_equal(recovery_of(test).replayed_bytes, 0);
        }
    }
}

static void add_bare_unit(forge *log, uint32_t stream, uint64_t offset, codec_header header) {
    add_record(log, stream, offset, RECORD_CODED, &header, sizeof header);
}

static void forge_difference_without_a_chain(forge *log) {
    add_bare_unit(log, log->stream, 0, (codec_header){64, 0, 1, CODEC_SPARSE, 0});
}

static void forge_difference_across_a_restart(forge *log) {
    add_coded(log, 0, 64, false, 2);
    add_restart(log);
    forge_difference_without_a_chain(log);
}

static void forge_difference_from_a_lone_unit(forge *log) {
    add_coded(log, 0, 64, true, 2);
    forge_difference_without_a_chain(log);
}

static void forge_difference_from_a_longer_unit(forge *log) {
    add_coded(log, 0, 65, false, 2);
    forge_difference_without_a_chain(log);
}

static void forge_gap_past_the_end(forge *log) {
    const struct {
        codec_header header;
        uint8_t body[6];
    } unit = {{64, 1, 0, CODEC_SPARSE, 0}, {64, 0, 1}};
    add_record(log, log->stream, 0, RECORD_CODED, &unit, sizeof unit);
}

static void forge_body_that_is_no_lz4(forge *log) {
    add_bare_unit(log, log->stream, 0, (codec_header){64, 64, 0, CODEC_LZ4, 0});
}

/* No read needs the bad record, but a checkpoint would. */
static void forge_bad_body_under_a_later_chain(forge *log) {
    forge_body_that_is_no_lz4(log);
    add_coded(log, 0, 64, false, 2);
}

static void forge_unit_that_is_too_long(forge *log) {
    add_bare_unit(log, log->stream, 0, (codec_header){CODEC_UNIT_WORDS + 1, 0, 0, CODEC_SPARSE, 0});
}

static void forge_coded_registers(forge *log) {
    add_bare_unit(log, STREAM_REGISTERS, 0, (codec_header){64, 0, 0, CODEC_SPARSE, 0});
}

static void forge_too_many_open_chains(forge *log) {
    for (uint64_t offset = 0; offset <= MAX_CHAIN_BYTES; offset += CODEC_UNIT_BYTES) {
        add_bare_unit(log, log->stream, offset,
                      (codec_header){CODEC_UNIT_WORDS, 0, 0, CODEC_SPARSE, 0});
    }
}

static void forge_parts_out_of_order(forge *log) {
    add_record(log, log->stream, 0, RECORD_OF_PARTS, (const uint16_t[]){8, 2, 7, 9, 2, 7}, 12);
}

static void forge_part_past_the_unit(forge *log) {
    add_record(log, log->stream, 0, RECORD_OF_PARTS, (const uint16_t[]){CODEC_UNIT_BYTES - 1, 2, 7},
               6);
}

static void forge_part_past_the_body(forge *log) {
    add_record(log, log->stream, 0, RECORD_OF_PARTS, (const uint16_t[]){0, 3, 7}, 6);
}

static void forge_mark_of_zeroes(forge *log) {
    add_record(log, MARK_TICK, 0, RECORD_OF_ZEROES, NULL, 8);
}

static void forge_negative_cut_delta(forge *log) {
    add_record(log, STREAM_REGISTERS, REGISTER_CUT_DELTA * sizeof(int64_t), RECORD_PLAIN,
               &(int64_t){-1}, sizeof(int64_t));
}

static void forge_journal_of_zeroes(forge *log) {
    add_record(log, STREAM_REGISTERS, REGISTER_AGENDA_BYTES * sizeof(int64_t), RECORD_PLAIN,
               &(int64_t){100}, sizeof(int64_t));
}

static void forged_records_are_refused_and_change_no_file(fixture *test) {
    static const struct {
        void (*add)(forge *log);
        const char *message;
    } forgeries[] = {
        {forge_difference_without_a_chain, "does not continue"},
        {forge_difference_across_a_restart, "does not continue"},
        {forge_difference_from_a_lone_unit, "does not continue"},
        {forge_difference_from_a_longer_unit, "does not continue"},
        {forge_gap_past_the_end, "coded record is malformed"},
        {forge_body_that_is_no_lz4, "coded record is malformed"},
        {forge_bad_body_under_a_later_chain, "coded record is malformed"},
        {forge_unit_that_is_too_long, "a record is malformed"},
        {forge_coded_registers, "a record is malformed"},
        {forge_too_many_open_chains, "depend on more than"},
        {forge_parts_out_of_order, "a record is malformed"},
        {forge_part_past_the_unit, "a record is malformed"},
        {forge_part_past_the_body, "a record is malformed"},
        {forge_mark_of_zeroes, "a record is malformed"},
        {forge_negative_cut_delta, "registers are impossible"},
        {forge_journal_of_zeroes, "events are malformed"},
    };
    for (size_t i = 0; i < PAWL_COUNT(forgeries); i++) {
        name_variant(test, "forgery %zu", i);
        forge *log = begin_forge(test);
        forgeries[i].add(log);
        write_span(log);
        abandon_db(test);
        world_image image = take_image(test);
        assert_status(PAWL_CORRUPT, pawl_check(test->path.text, NULL, NULL));
        assert_status(PAWL_CORRUPT, try_open_db(test));
        assert_error_mentions(forgeries[i].message);
        assert_error_mentions(world_file_names[WORLD_LOG]);
        assert_image_stands(test, &image, WORLD_LOCK);
        free_image(&image);
        erase_db(test);
    }
}

static void *note_allocation(const os_table *os, size_t size, size_t alignment) {
    *(uint64_t *)os->context += size;
    return os_linux.allocate(os, size, alignment);
}

static void memory_at_open_follows_the_log_and_not_what_it_decodes_to(fixture *test) {
    enum { LONE_UNITS = 1 << 14 }; /* 256 MiB when decoded */
    forge *log = begin_forge(test);
    for (uint32_t i = 0; i < LONE_UNITS; i++) {
        add_bare_unit(log, log->stream, i % 64,
                      (codec_header){CODEC_UNIT_WORDS, 0, 0, CODEC_SPARSE | CODEC_LONE, 0});
    }
    write_span(log);
    static uint64_t allocated_bytes;
    static os_table counting;
    counting = *test->os;
    counting.context = &allocated_bytes;
    counting.allocate = note_allocation;
    test->os = &counting;
    reopen_and_compare(log);
    assert_in_range(allocated_bytes, 1, 32 << 20);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST_UNOPENED(any_mix_of_records_replays_and_checkpoints_as_the_model_says),
        TEST_UNOPENED(forged_records_are_refused_and_change_no_file),
        TEST_UNOPENED(memory_at_open_follows_the_log_and_not_what_it_decodes_to),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
