#include "recovery/load/coded_tail.h"

#include "os/base/error.h"
#include "os/base/sort.h"

/* A piece lies in two units, and each may show through from under a shorter version. */
enum { CACHED_UNITS = 4 };

typedef struct coded_unit {
    uint32_t stream;
    uint32_t latest; /* its last version */
    uint64_t offset;
    uint64_t restarts;   /* the next two count only while this equals the tail's */
    uint32_t chain_end;  /* the last version of its open chain */
    uint32_t open_words; /* what it adds to the tail's `open_bytes` */
} coded_unit;

typedef struct unit_cache {
    uint32_t values[CACHED_UNITS][CODEC_UNIT_WORDS];
    uint32_t steps[CODEC_UNIT_WORDS];
    codec_scratch scratch;
    uint32_t versions[CACHED_UNITS]; /* what each of `values` holds */
    uint32_t oldest;
} unit_cache;

static coded_version *version_of(const coded_tail *coded, uint32_t number) {
    ASSERT(number > 0 && number <= coded->version_count);
    return &coded->versions[number - 1];
}

static pawl_status find_unit(coded_tail *coded, const record *added, coded_unit **found) {
    uint64_t key = chain_key(added->stream, added->offset);
    for (uint64_t number = 0; (number = hash_map_get(&coded->by_unit, key)) != 0;
         key = chain_next_key(key)) {
        *found = &coded->units[number - 1];
        if ((*found)->stream == added->stream && (*found)->offset == added->offset) {
            return PAWL_OK;
        }
    }
    PAWL_TRY(MEMORY_RESERVE(coded->os, coded->units, coded->unit_capacity, coded->unit_count + 1));
    *found = &coded->units[coded->unit_count];
    **found = (coded_unit){.stream = added->stream, .offset = added->offset};
    uint64_t *number = hash_map_put(&coded->by_unit, coded->os, key);
    if (number == NULL) {
        return FAIL_MEMORY();
    }
    *number = ++coded->unit_count;
    return PAWL_OK;
}

/* Makes the unit's latest version the end of its chain. */
static pawl_status join_chain(coded_tail *coded, coded_unit *unit, uint8_t order) {
    coded_version *added = version_of(coded, unit->latest);
    if (unit->restarts != coded->restarts) {
        unit->restarts = coded->restarts;
        unit->chain_end = unit->open_words = 0;
    }
    if (order != 0) {
        if (unit->chain_end == 0 || version_of(coded, unit->chain_end)->words > added->words) {
            return FAIL(PAWL_CORRUPT, "a coded record does not continue an earlier one");
        }
        version_of(coded, unit->chain_end)->next = unit->latest;
        added->first = version_of(coded, unit->chain_end)->first;
    }
    unit->chain_end = unit->latest;
    if (added->words > unit->open_words) {
        coded->open_bytes += (added->words - unit->open_words) * sizeof(uint32_t);
        unit->open_words = added->words;
    }
    return coded->open_bytes <= MAX_CHAIN_BYTES ? PAWL_OK : replay_refuse_chains();
}

pawl_status coded_tail_add(coded_tail *coded, const record *added, uint64_t at) {
    if (coded->version_count == UINT32_MAX) {
        return FAIL_MEMORY();
    }
    coded_unit *unit = NULL;
    PAWL_TRY(find_unit(coded, added, &unit));
    PAWL_TRY(MEMORY_RESERVE(coded->os, coded->versions, coded->version_capacity,
                            coded->version_count + 1));
    const codec_header header = record_unit(added);
    uint32_t under = unit->latest;
    while (under != 0 && version_of(coded, under)->words <= header.words) {
        version_of(coded, under)->is_hidden = true;
        under = version_of(coded, under)->under;
    }
    unit->latest = (uint32_t)++coded->version_count;
    *version_of(coded, unit->latest) =
        (coded_version){.record = at, .first = unit->latest, .under = under, .words = header.words};
    return (header.flags & CODEC_LONE) != 0 ? PAWL_OK : join_chain(coded, unit, header.order);
}

void coded_tail_restart(coded_tail *coded) {
    coded->restarts++;
    coded->open_bytes = 0;
}

/* Decodes the chain that ends in the version `last`, unless the cache has that. */
static pawl_status decode_chain(coded_tail *coded, const uint8_t *records, uint32_t last,
                                const uint8_t **bytes) {
    ASSERT(version_of(coded, last)->next == 0);
    if (coded->cache == NULL &&
        (coded->cache = memory_zeroed(coded->os, sizeof *coded->cache)) == NULL) {
        return FAIL_MEMORY();
    }
    unit_cache *cache = coded->cache;
    for (uint32_t slot = 0; slot < CACHED_UNITS; slot++) {
        if (cache->versions[slot] == last) {
            *bytes = (const uint8_t *)cache->values[slot];
            return PAWL_OK;
        }
    }
    const uint32_t slot = cache->oldest++ % CACHED_UNITS;
    codec_chain chain = {0, cache->values[slot], cache->steps};
    cache->versions[slot] = 0;
    for (uint32_t number = version_of(coded, last)->first; number != 0;) {
        const record next = record_at(records + version_of(coded, number)->record);
        number = version_of(coded, number)->next;
        __builtin_prefetch(records + version_of(coded, number != 0 ? number : last)->record);
        PAWL_TRY(record_decode(&next, &chain, &cache->scratch));
    }
    cache->versions[slot] = last;
    *bytes = (const uint8_t *)chain.values;
    return PAWL_OK;
}

static void release_units(coded_tail *coded) {
    memory_release(coded->os, coded->units);
    coded->units = NULL;
    coded->unit_count = coded->unit_capacity = 0;
    hash_map_release(&coded->by_unit, coded->os);
}

pawl_status coded_tail_finish(coded_tail *coded, const uint8_t *records) {
    release_units(coded);
    for (size_t i = 0; i < coded->version_count; i++) {
        const uint8_t *unused = NULL;
        if (coded->versions[i].is_hidden && coded->versions[i].next == 0) {
            PAWL_TRY(decode_chain(coded, records, (uint32_t)i + 1, &unused));
        }
    }
    return PAWL_OK;
}

pawl_status coded_tail_read(coded_tail *coded, const uint8_t *records, uint64_t at,
                            const uint8_t **bytes) {
    const size_t index =
        word_search(coded->versions, coded->version_count, sizeof *coded->versions, at);
    ASSERT(index < coded->version_count && coded->versions[index].record == at);
    return decode_chain(coded, records, (uint32_t)index + 1, bytes);
}

void coded_tail_release(coded_tail *coded) {
    release_units(coded);
    memory_release(coded->os, coded->versions);
    memory_release(coded->os, coded->cache);
    *coded = (coded_tail){.os = coded->os};
}
