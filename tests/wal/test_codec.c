/* The codec and its chains, on seeded versions of units. */
#include "support/check.h"
#include "support/dice.h"

#include "wal/chains.h"

#include <stdlib.h>
#include <string.h>

typedef enum motion { STILL, STEADY, FEW_CHANGE, JITTER, NOISE, ZEROES, MOTIONS } motion;

typedef struct side {
    codec_chain chain;
    uint32_t values[CODEC_UNIT_WORDS];
    uint32_t steps[CODEC_UNIT_WORDS];
} side;

static codec_scratch scratch;
static side writer;
static side reader;
static uint32_t unit[CODEC_UNIT_WORDS];
static uint8_t coded[CODEC_MAX_BYTES];

/* What the arrays held before must not matter. */
static void begin_chains(void) {
    memset(&writer, 0xa5, sizeof writer);
    memset(&reader, 0x5a, sizeof reader);
    writer.chain = (codec_chain){0, writer.values, writer.steps};
    reader.chain = (codec_chain){0, reader.values, reader.steps};
}

static void move_unit(dice *random, motion how, uint32_t words) {
    for (uint32_t i = 0; i < words; i++) {
        if (how == STEADY) {
            unit[i] += i * 2654435761U;
        } else if (how == JITTER) {
            unit[i] += dice_below(random, 200) - 100;
        } else if (how == NOISE || (how == FEW_CHANGE && dice_one_in(random, 100))) {
            unit[i] = (uint32_t)dice_roll(random);
        } else if (how == ZEROES) {
            unit[i] = 0;
        }
    }
}

/* Codes `unit`, asserts that it decodes to the same, and returns the coded size. */
static size_t pass_version(uint32_t words, codec_header *header) {
    const size_t size = codec_encode(&writer.chain, unit, words, &scratch, coded);
    assert_in_range(size, sizeof *header, sizeof *header + words * sizeof *unit);
    assert_true(codec_read_header(coded, size, header));
    assert_true(codec_decode(&reader.chain, coded, size, &scratch));
    assert_int_equal(reader.chain.words, words);
    assert_memory_equal(reader.values, unit, words * sizeof *unit);
    return size;
}

static void every_version_of_a_growing_unit_decodes_to_itself(void **state) {
    (void)state;
    dice random = {dice_seed()};
    uint32_t forms = 0; /* a bit for each order with each pair of flags */
    for (int round = 0; round < WORKLOAD(300, 3); round++) {
        begin_chains();
        uint32_t words = 1 + dice_below(&random, round % 2 == 0 ? 40 : CODEC_UNIT_WORDS);
        motion how = dice_below(&random, MOTIONS);
        for (int version = 0; version < 12; version++) {
            how = dice_one_in(&random, 3) ? dice_below(&random, MOTIONS) : how;
            words +=
                dice_one_in(&random, 8) ? dice_below(&random, CODEC_UNIT_WORDS - words + 1) : 0;
            move_unit(&random, how, words);
            codec_header header;
            pass_version(words, &header);
            assert_int_equal(header.order == 0, version == 0);
            forms |= 1U << (4 * header.order + header.flags);
        }
    }
    for (uint32_t order = 0; order <= 2; order++) {
        assert_true(__builtin_popcount(forms >> 4 * order & 15) >= 3);
    }
}

static void steady_motion_and_rest_cost_only_a_header(void **state) {
    (void)state;
    dice random = {dice_seed()};
    codec_header header;
    begin_chains();
    move_unit(&random, NOISE, CODEC_UNIT_WORDS);
    pass_version(CODEC_UNIT_WORDS, &header);
    for (int version = 1; version < 6; version++) {
        move_unit(&random, STEADY, CODEC_UNIT_WORDS);
        const size_t size = pass_version(CODEC_UNIT_WORDS, &header);
        assert_int_equal(size == sizeof header, version > 1);
    }
    assert_int_equal(pass_version(CODEC_UNIT_WORDS, &header), sizeof header);
    assert_int_equal(header.order, 1);
}

static void a_difference_needs_a_chain_that_is_no_longer(void **state) {
    (void)state;
    codec_header header;
    begin_chains();
    pass_version(100, &header);
    const size_t size = codec_encode(&writer.chain, unit, 100, &scratch, coded);
    reader.chain.words = 0;
    assert_false(codec_decode(&reader.chain, coded, size, &scratch));
    reader.chain.words = 101;
    assert_false(codec_decode(&reader.chain, coded, size, &scratch));
    reader.chain.words = 100;
    assert_true(codec_decode(&reader.chain, coded, size, &scratch));
}

static void *copy_of(const void *bytes, size_t size) {
    void *copy = malloc(size);
    if (copy == NULL) {
        abort();
    }
    return memcpy(copy, bytes, size);
}

/* Each block is as small as it may be, so that a sanitizer sees any access outside it. */
static bool decode_damaged(dice *random, size_t size) {
    size -= dice_one_in(random, 4) ? dice_below(random, size) : 0;
    uint8_t *damaged = copy_of(coded, size);
    damaged[dice_below(random, dice_one_in(random, 3) ? min_u64(size, 8) : size)] ^=
        (uint8_t)(1 + dice_below(random, 255));
    codec_header header;
    const uint32_t words = reader.chain.words;
    const size_t room =
        max_u64(words, codec_read_header(damaged, size, &header) ? header.words : 1);
    codec_chain chain = {words, copy_of(reader.values, room * sizeof *unit),
                         copy_of(reader.steps, room * sizeof *unit)};
    const bool is_decoded = codec_decode(&chain, damaged, size, &scratch);
    if (!is_decoded) {
        assert_int_equal(chain.words, words);
        assert_memory_equal(chain.values, reader.values, words * sizeof *unit);
        assert_memory_equal(chain.steps, reader.steps, words * sizeof *unit);
    }
    free(chain.values);
    free(chain.steps);
    free(damaged);
    return is_decoded;
}

static void a_refused_version_leaves_the_chain_as_it_was(void **state) {
    (void)state;
    dice random = {dice_seed()};
    uint32_t refused = 0;
    for (int round = 0; round < 200; round++) {
        const uint32_t words = 1 + dice_below(&random, 1000);
        codec_header header;
        begin_chains();
        move_unit(&random, NOISE, words);
        pass_version(words, &header);
        move_unit(&random, dice_below(&random, MOTIONS), words);
        const size_t size = codec_encode(&writer.chain, unit, words, &scratch, coded);
        for (int i = 0; i < 20; i++) {
            refused += !decode_damaged(&random, size);
        }
    }
    assert_true(refused > 1000);
}

enum { UNITS = 12, LIMIT_BYTES = 48 << 10 };

/* The units of one half have the same keys as those of the other. */
static codec_chain *find_numbered(chain_set *chains, uint32_t number, uint32_t words) {
    const uint32_t stream = number % 2;
    return chains_find(chains, stream, (uint64_t)stream << 44 | number / 2, words, LIMIT_BYTES);
}

static void a_set_keeps_its_chains_apart_and_within_its_limit(void **state) {
    (void)state;
    dice random = {dice_seed()};
    chain_set chains = {.os = &os_linux};
    uint32_t open_words[UNITS] = {0};
    uint64_t open_bytes = 0;
    uint32_t refusals = 0;
    for (int round = 0; round < 3000; round++) {
        if (dice_one_in(&random, 40)) {
            chains_end_all(&chains);
            memset(open_words, 0, sizeof open_words);
            open_bytes = 0;
        }
        const uint32_t number = dice_below(&random, UNITS);
        const uint32_t before = open_words[number];
        const uint32_t words =
            (uint32_t)min_u64(before + 1 + dice_below(&random, 700), CODEC_UNIT_WORDS);
        codec_chain *chain = find_numbered(&chains, number, words);
        assert_int_equal(chain == NULL, open_bytes + (words - before) * sizeof *unit > LIMIT_BYTES);
        refusals += chain == NULL;
        if (chain != NULL) {
            for (uint32_t i = 0; i < words; i++) {
                unit[i] = number << 16 | i;
            }
            assert_int_equal(chain->words, before);
            assert_memory_equal(chain->values, unit, before * sizeof *unit);
            codec_encode(chain, unit, words, &scratch, coded);
            open_bytes += (words - before) * sizeof *unit;
            open_words[number] = words;
        }
        assert_int_equal(chains.open_bytes, open_bytes);
    }
    assert_true(refusals > 0);
    chains_end_all(&chains);
    chains_end_all(&chains);
    assert_int_equal(chains.memory_bytes, 0);
    chains_release(&chains);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_version_of_a_growing_unit_decodes_to_itself),
        cmocka_unit_test(steady_motion_and_rest_cost_only_a_header),
        cmocka_unit_test(a_difference_needs_a_chain_that_is_no_longer),
        cmocka_unit_test(a_refused_version_leaves_the_chain_as_it_was),
        cmocka_unit_test(a_set_keeps_its_chains_apart_and_within_its_limit),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
