/* Damaged files give the right data or an error that names them. PAWL_DAMAGE_ROUNDS=N sets the
 * length of each sweep. */
#include "support/wreck.h"

#include <stdlib.h>
#include <string.h>

enum { TAIL_COMMITS = 14, PAGE_BYTES = 4096, META_COMMIT_OFFSET = 144, META_BYTES = 152 };

typedef struct sweep {
    fixture *test;
    world_past past;
    world_image whole;
    world_image stranger; /* another database */
    bool crashed;
    uint32_t right;
    uint32_t torn;
    uint32_t refused;
    uint32_t salvaged;
} sweep;

static sweep begin_sweep(fixture *test, bool crashed) {
    sweep run = {.test = test, .crashed = crashed};
    open_without_threads(test);
    add_player(test, 1);
    close_db(test);
    run.stranger = take_image(test);
    erase_db(test);
    build_past(test, &run.past, TAIL_COMMITS);
    if (crashed) {
        abandon_db(test);
    }
    close_db(test);
    run.whole = take_image(test);
    return run;
}

static void end_sweep(sweep *run) {
    free_image(&run->whole);
    free_image(&run->stranger);
}

/* Commits may be lost only if no header is left to vouch for them, and the loss must be reported
 * unless their first span's headers were wiped, as a write that never happened would leave them. */
static void assert_torn_tail(const sweep *run, file_image log, pawl_recovery found) {
    const file_image whole = run->whole.files[WORLD_LOG];
    const uint64_t end = frame_of_commit(whole, found.tsn.number + 1)->durable;
    for (size_t sector = 0; sector < log.size / OS_SECTOR_BYTES; sector++) {
        const wal_frame_header *was = frame_in_sector(whole, sector);
        const wal_frame_header *now = (wal_frame_header *)(log.bytes + sector * OS_SECTOR_BYTES);
        if (was != NULL && was->durable > end) {
            assert_memory_not_equal(was, now, sizeof *now);
        } else if (was != NULL && was->position == end &&
                   (now->position == end || now->durable == end)) {
            assert_true(found.discarded_bytes > 0);
        }
    }
    assert_false(found.clean);
}

static void assert_right_data(sweep *run, world_file which, file_image damaged) {
    fixture *test = run->test;
    const pawl_recovery found = recovery_of(test);
    assert_in_range(found.tsn.number, 1, run->past.last_tsn);
    assert_int_equal(hash_of(test), run->past.hashes[found.tsn.number]);
    if (found.tsn.number < run->past.last_tsn) {
        assert_true(run->crashed && which == WORLD_LOG);
        assert_torn_tail(run, damaged, found);
        run->torn++;
    } else {
        run->right++;
    }
    /* Several commits to the store, so that its free pages are used again. */
    world_past future = run->past;
    for (int i = 0; i < 2; i++) {
        extend_past(test, &future, 2);
        assert_ok(pawl_db_checkpoint(test->db));
    }
    close_db(test);
    pawl_check_report report;
    assert_ok(pawl_check(test->path.text, NULL, &report));
    assert_int_equal(report.tsn.number, future.last_tsn);
}

/* Replaces one file, judges the outcome, and frees `damaged`. */
static pawl_status try_damage(sweep *run, world_file which, file_image damaged) {
    fixture *test = run->test;
    world_image image = run->whole;
    image.files[which] = damaged;
    install_image(test, &image);
    const pawl_status checked = pawl_check(test->path.text, NULL, NULL);
    assert_image_stands(test, &image, WORLD_FILES);
    assert_status(checked, try_open_db(test));
    if (checked == PAWL_OK) {
        assert_right_data(run, which, damaged);
    } else {
        assert_status(PAWL_CORRUPT, checked);
        assert_int_not_equal(which, WORLD_LOCK);
        assert_error_mentions(world_file_names[which]);
        run->refused++;
        pawl_salvage_report report;
        if (salvage_past(test, &run->past, &report) == PAWL_OK) {
            run->salvaged++;
        } else {
            assert_int_equal(which, WORLD_STORE);
            assert_error_mentions("no consistent prefix");
        }
        assert_image_stands(test, &image, WORLD_LOCK);
    }
    free(damaged.bytes);
    return checked;
}

/* Where the structure is: in a page of LMDB's of a random kind, or a frame's header. */
static size_t pick_offset(dice *random, world_file which, file_image file) {
    static const uint8_t kinds[] = {1, 2, 2, 4, 8}; /* branch, leaf, overflow, meta */
    const uint8_t kind = DICE_PICK(random, kinds);
    const bool anywhere = which == WORLD_LOCK || dice_one_in(random, 5);
    for (int tries = 0; !anywhere && tries < 10000; tries++) {
        const size_t page = dice_below(random, file.size / PAGE_BYTES);
        const uint8_t *bytes = file.bytes + page * PAGE_BYTES;
        if (which == WORLD_LOG && (page == 0 || frame_in_sector(file, page) != NULL)) {
            return page * PAGE_BYTES + dice_below(random, 2 * sizeof(wal_frame_header));
        }
        if (which == WORLD_STORE && bytes[10] == kind && bytes[11] == 0) {
            const size_t within = dice_below(random, kind == 8 ? META_BYTES : kind == 4 ? 24 : 64);
            const bool in_nodes = kind <= 2 && dice_one_in(random, 2);
            return page * PAGE_BYTES + (in_nodes ? PAGE_BYTES - 1 - within : within);
        }
    }
    return dice_below(random, file.size);
}

static void damage_at_random(sweep *run, uint32_t round) {
    static const world_file files[] = {WORLD_STORE, WORLD_STORE, WORLD_STORE, WORLD_STORE,
                                       WORLD_LOG,   WORLD_LOG,   WORLD_LOG,   WORLD_LOCK};
    dice *random = &run->test->random;
    const world_file which = DICE_PICK(random, files);
    file_image file = copy_file_image(run->whole.files[which]);
    const size_t at = pick_offset(random, which, file);
    const uint32_t how = dice_below(random, 8);
    name_variant(run->test, "round %u: damage %u at byte %zu of %s", round, how, at,
                 world_file_names[which]);
    if (how < 3) {
        file.bytes[at] ^= (uint8_t)(1 << dice_below(random, 8));
    } else if (how < 5) {
        file.bytes[at] ^= (uint8_t)(1 + dice_below(random, 255));
    } else if (how < 7) {
        const size_t length = 1 + dice_below(random, (size_t)1 << dice_below(random, 18));
        memset(file.bytes + at, 0, min_u64(length, file.size - at));
    } else {
        file.size = dice_one_in(random, 2) ? at : at / PAGE_BYTES * PAGE_BYTES;
    }
    try_damage(run, which, file);
}

static void sweep_world(fixture *test, bool crashed) {
    sweep run = begin_sweep(test, crashed);
    for (world_file which = 0; which < WORLD_FILES; which++) {
        const pawl_status expected = which == WORLD_LOCK ? PAWL_OK : PAWL_CORRUPT;
        name_variant(test, "all of %s", world_file_names[which]);
        assert_int_equal(try_damage(&run, which, (file_image){0}), expected);
        assert_int_equal(try_damage(&run, which, (file_image){malloc(1), 0}), expected);
        assert_int_equal(try_damage(&run, which, copy_file_image(run.whole.files[!which])),
                         expected);
    }
    assert_int_equal(try_damage(&run, WORLD_LOG, copy_file_image(run.stranger.files[WORLD_LOG])),
                     PAWL_CORRUPT);
    const char *asked = getenv("PAWL_DAMAGE_ROUNDS");
    const uint32_t rounds = asked != NULL ? (uint32_t)strtoul(asked, NULL, 10) : WORKLOAD(150, 15);
    for (uint32_t round = 0; round < rounds; round++) {
        damage_at_random(&run, round);
    }
    print_message("%u right, %u torn tails, %u refused, of which %u salvaged\n", run.right,
                  run.torn, run.refused, run.salvaged);
    end_sweep(&run);
}

static void sweep_a_closed_world(fixture *test) {
    sweep_world(test, false);
}

static void sweep_a_crashed_world(fixture *test) {
    sweep_world(test, true);
}

static void assert_refused(fixture *test, const world_image *image, const char *text) {
    install_image(test, image);
    assert_status(PAWL_CORRUPT, try_open_db(test));
    assert_error_mentions(text);
    assert_image_stands(test, image, WORLD_LOCK);
}

static void another_databases_store_is_refused(fixture *test) {
    sweep run = begin_sweep(test, true);
    world_image mixed = run.whole;
    mixed.files[WORLD_STORE] = run.stranger.files[WORLD_STORE];
    assert_refused(test, &mixed, "data.mdb and pawl.log");
    end_sweep(&run);
}

static void damage_to_the_last_span_shows_as_discarded(fixture *test) {
    sweep run = begin_sweep(test, true);
    for (size_t at = 0; at <= sizeof(wal_frame_header); at += 8) {
        const file_image log = copy_file_image(run.whole.files[WORLD_LOG]);
        ((uint8_t *)frame_of_commit(log, run.past.last_tsn))[at] ^= 0x10;
        assert_int_equal(try_damage(&run, WORLD_LOG, log), PAWL_OK);
    }
    assert_int_equal(run.right, 0);
    end_sweep(&run);
}

static void a_clean_close_loses_nothing_with_its_last_frames(fixture *test) {
    sweep run = begin_sweep(test, false);
    const file_image log = copy_file_image(run.whole.files[WORLD_LOG]);
    memset(frame_of_commit(log, run.past.last_tsn - 1), 0, OS_SECTOR_BYTES);
    memset(frame_of_commit(log, run.past.last_tsn) + 1, 0xff, 100);
    assert_int_equal(try_damage(&run, WORLD_LOG, log), PAWL_OK);
    end_sweep(&run);
}

/* All that vouches for the loss is one frame, in an extent whose first frame is gone too. */
static void damage_across_extents_is_no_torn_tail(fixture *test) {
    world_past past = {0};
    open_without_threads(test);
    while (stats_of(test).log_bytes < 2 * SEGMENT_BYTES + 3 * OS_SECTOR_BYTES) {
        add_player(test, 1);
        note_commit(test, &past);
    }
    abandon_db(test);
    for (uint64_t from = 2; from < past.last_tsn; from += 5) {
        world_image image = take_image(test);
        const file_image log = copy_file_image(image.files[WORLD_LOG]);
        for (uint64_t tsn = from; tsn < past.last_tsn; tsn++) {
            memset(frame_of_commit(log, tsn), 0, OS_SECTOR_BYTES);
        }
        assert_refused(test, &(world_image){{log, image.files[WORLD_STORE]}}, "durable past there");
        install_image(test, &image);
        free(log.bytes);
        free_image(&image);
    }
}

/* With the checkpoint at every sector of a segment, its start included. */
static void an_older_log_is_refused(fixture *test) {
    for (int sector = 0; sector <= SEGMENT_BYTES / OS_SECTOR_BYTES; sector++) {
        name_variant(test, "sector %d", sector);
        open_without_threads(test);
        world_image older = take_image(test);
        add_player(test, 1);
        assert_ok(pawl_db_checkpoint(test->db));
        abandon_db(test);
        world_image newer = take_image(test);
        assert_refused(test, &(world_image){{older.files[WORLD_LOG], newer.files[WORLD_STORE]}},
                       "pawl.log");
        install_image(test, &newer);
        free_image(&older);
        free_image(&newer);
    }
}

static void an_older_store_is_right_only_while_the_log_continues_it(fixture *test) {
    sweep run = {.test = test};
    open_without_threads(test);
    extend_past(test, &run.past, 3);
    close_db(test);
    world_image older = take_image(test);
    while (run.refused < 3) {
        open_db(test);
        extend_past(test, &run.past, 3);
        close_db(test);
        run.whole = take_image(test);
        try_damage(&run, WORLD_STORE, copy_file_image(older.files[WORLD_STORE]));
        install_image(test, &run.whole);
        free_image(&run.whole);
    }
    assert_true(run.right > 0);
    free_image(&older);
}

static void a_meta_page_that_selects_the_older_commit_loses_nothing(fixture *test) {
    sweep run = begin_sweep(test, true);
    const file_image store = copy_file_image(run.whole.files[WORLD_STORE]);
    uint64_t *first = (uint64_t *)(store.bytes + META_COMMIT_OFFSET);
    uint64_t *second = (uint64_t *)(store.bytes + PAGE_BYTES + META_COMMIT_OFFSET);
    *(*first > *second ? first : second) -= 2;
    assert_int_equal(try_damage(&run, WORLD_STORE, store), PAWL_OK);
    end_sweep(&run);
}

int main(void) {
    prefer_folders_in_memory();
    const struct CMUnitTest tests[] = {
        TEST_UNOPENED(sweep_a_closed_world),
        TEST_UNOPENED(sweep_a_crashed_world),
        TEST_UNOPENED(another_databases_store_is_refused),
        TEST_UNOPENED(damage_to_the_last_span_shows_as_discarded),
        TEST_UNOPENED(a_clean_close_loses_nothing_with_its_last_frames),
        TEST_UNOPENED(damage_across_extents_is_no_torn_tail),
        TEST_UNOPENED(an_older_log_is_refused),
        TEST_UNOPENED(an_older_store_is_right_only_while_the_log_continues_it),
        TEST_UNOPENED(a_meta_page_that_selects_the_older_commit_loses_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
