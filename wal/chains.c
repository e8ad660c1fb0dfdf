#include "wal/chains.h"

typedef struct unit_chain {
    codec_chain chain;
    uint32_t stream;
    uint64_t offset;
    uint32_t capacity;   /* in words */
    uint32_t open_words; /* what it adds to the set's `open_bytes` */
} unit_chain;

static void release_unit(chain_set *chains, unit_chain *unit) {
    chains->memory_bytes -= 2 * sizeof(uint32_t) * unit->capacity;
    memory_release(chains->os, unit->chain.values);
    memory_release(chains->os, unit);
}

static unit_chain *find_unit(chain_set *chains, uint32_t stream, uint64_t offset) {
    uint64_t key = chain_key(stream, offset);
    unit_chain *unit = NULL;
    while ((unit = hash_map_get_pointer(&chains->by_unit, key)) != NULL &&
           (unit->stream != stream || unit->offset != offset)) {
        key = chain_next_key(key);
    }
    if (unit == NULL && hash_map_reserve(&chains->by_unit, chains->os, chains->by_unit.count + 1) &&
        (unit = memory_allocate(chains->os, sizeof *unit)) != NULL) {
        *unit = (unit_chain){.stream = stream, .offset = offset};
        hash_map_claim(&chains->by_unit, key)->pointer = unit;
    }
    return unit;
}

static bool grow_unit(chain_set *chains, unit_chain *unit, uint32_t words) {
    const uint32_t capacity = (uint32_t)min_u64(
        round_up(max_u64(words, 2 * (uint64_t)unit->capacity), 16), CODEC_UNIT_WORDS);
    uint32_t *memory =
        chains->os->allocate(chains->os, 2 * sizeof(uint32_t) * capacity, CACHE_LINE_BYTES);
    if (memory == NULL) {
        return false;
    }
    codec_chain *chain = &unit->chain;
    if (chain->words > 0) {
        memcpy(memory, chain->values, chain->words * sizeof *memory);
        memcpy(memory + capacity, chain->steps, chain->words * sizeof *memory);
    }
    memory_release(chains->os, chain->values);
    chain->values = memory;
    chain->steps = memory + capacity;
    chains->memory_bytes += 2 * sizeof(uint32_t) * (capacity - unit->capacity);
    unit->capacity = capacity;
    return true;
}

codec_chain *chains_find(chain_set *chains, uint32_t stream, uint64_t offset, uint32_t words,
                         uint64_t limit_bytes) {
    ASSERT(words > 0 && words <= CODEC_UNIT_WORDS);
    unit_chain *unit = find_unit(chains, stream, offset);
    if (unit == NULL) {
        return NULL;
    }
    const uint32_t open_words = (uint32_t)max_u64(unit->open_words, words);
    const uint64_t open_bytes =
        chains->open_bytes + sizeof(uint32_t) * (open_words - unit->open_words);
    if (open_bytes > limit_bytes || (words > unit->capacity && !grow_unit(chains, unit, words))) {
        return NULL;
    }
    unit->open_words = open_words;
    chains->open_bytes = open_bytes;
    return &unit->chain;
}

/* The map is built afresh, because taking a key out could hide another that had collided with it.
 */
void chains_end_all(chain_set *chains) {
    hash_map old = chains->by_unit;
    chains->by_unit = (hash_map){0};
    chains->open_bytes = 0;
    for (size_t i = 0; i < old.capacity; i++) {
        unit_chain *unit = old.pairs[i].pointer;
        if (unit == NULL) {
            continue;
        }
        const uint64_t key = chain_key(unit->stream, unit->offset);
        if (unit->open_words > 0 && hash_map_get_pointer(&chains->by_unit, key) == NULL &&
            hash_map_reserve(&chains->by_unit, chains->os, old.count)) {
            unit->open_words = unit->chain.words = 0;
            hash_map_claim(&chains->by_unit, key)->pointer = unit;
        } else {
            release_unit(chains, unit);
        }
    }
    hash_map_release(&old, chains->os);
}

void chains_release(chain_set *chains) {
    for (size_t i = 0; i < chains->by_unit.capacity; i++) {
        if (chains->by_unit.pairs[i].pointer != NULL) {
            release_unit(chains, chains->by_unit.pairs[i].pointer);
        }
    }
    hash_map_release(&chains->by_unit, chains->os);
    chains->open_bytes = 0;
}
