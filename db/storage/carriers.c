#include "db/storage/carriers.h"

#include "db/storage/watch.h"

pawl_status side_open(db_table *side, const db_schema *schema) {
    const os_table *os = side->garbage->os;
    side->map = memory_zeroed(os, sizeof *side->map);
    side->hosts = memory_zeroed(os, schema->archetype_count * sizeof *side->hosts);
    return side->map != NULL && side->hosts != NULL ? entity_map_open(side->map, side->garbage)
                                                    : FAIL_MEMORY();
}

void side_close(db_table *side, const db_schema *schema) {
    const os_table *os = side->garbage->os;
    for (uint32_t i = 0; side->hosts != NULL && i < schema->archetype_count; i++) {
        carrier_directory *directory = atomic_load(&side->hosts[i].directory);
        for (uint32_t k = 0; directory != NULL && k < directory->capacity; k++) {
            memory_release(os, atomic_load(&directory->blocks[k]));
        }
        memory_release(os, directory);
    }
    if (side->map != NULL) {
        entity_map_close(side->map);
    }
    memory_release(os, side->map);
    memory_release(os, side->hosts);
}

uint64_t side_bytes(const db_table *side, const db_schema *schema) {
    uint64_t bytes = entity_map_bytes(side->map) + schema->archetype_count * sizeof *side->hosts;
    for (uint32_t i = 0; i < schema->archetype_count; i++) {
        carrier_directory *directory = atomic_load(&side->hosts[i].directory);
        for (uint32_t k = 0; directory != NULL && k < directory->capacity; k++) {
            bytes += sizeof directory->blocks[k] +
                     (atomic_load(&directory->blocks[k]) != NULL ? sizeof(carrier_bits) : 0);
        }
    }
    return bytes;
}

uint32_t carriers_next_block(const db_table *side, const db_table *host, uint32_t block_number) {
    carrier_directory *directory =
        atomic_load_explicit(&side->hosts[host->archetype->number].directory, memory_order_acquire);
    for (; directory != NULL && block_number < directory->capacity; block_number++) {
        if (atomic_load_explicit(&directory->blocks[block_number], memory_order_relaxed) != NULL) {
            return block_number;
        }
    }
    return MAX_TABLE_BLOCKS;
}

/* Returns null if the entity has no slot. */
static db_block *find_host(const db_storage *storage, pawl_entity entity, uint32_t *row) {
    const uint32_t slot = entity_map_find(&storage->entities, entity);
    *row = slot % BLOCK_ROWS;
    return slot != NO_SLOT ? table_block(&storage->tables[id_archetype(entity)], slot / BLOCK_ROWS)
                           : NULL;
}

static void set_bit(_Atomic uint64_t *words, uint32_t row, bool is_set) {
    _Atomic uint64_t *word = &words[row / CLUSTER_ROWS];
    atomic_store_explicit(word,
                          (atomic_load_explicit(word, memory_order_relaxed) & ~bit(row)) |
                              (is_set ? bit(row) : 0),
                          memory_order_release);
}

/* Returns null when memory runs out. */
OUT_OF_LINE static carrier_bits *add_bits(db_storage *storage, db_table *side, db_block *block) {
    side_host *host = &side->hosts[block->table->archetype->number];
    carrier_directory *directory = atomic_load_explicit(&host->directory, memory_order_relaxed);
    if (directory == NULL || block->number >= directory->capacity) {
        const uint32_t capacity = 2 * (block->number + 1);
        carrier_directory *grown =
            memory_zeroed(storage->os, sizeof *grown + capacity * sizeof grown->blocks[0]);
        if (grown == NULL) {
            return NULL;
        }
        grown->capacity = capacity;
        for (uint32_t i = 0; directory != NULL && i < directory->capacity; i++) {
            atomic_init(&grown->blocks[i], atomic_load(&directory->blocks[i]));
        }
        atomic_store_explicit(&host->directory, grown, memory_order_release);
        if (directory != NULL) {
            garbage_retire(&storage->garbage, &directory->garbage,
                           directory->capacity * sizeof directory->blocks[0], NULL);
        }
        directory = grown;
    }
    carrier_bits *bits = memory_zeroed(storage->os, sizeof *bits);
    if (bits != NULL) {
        bits->side = side;
        bits->next = block->carriers;
        block->carriers = bits;
        atomic_store_explicit(&directory->blocks[block->number], bits, memory_order_release);
    }
    return bits;
}

static pawl_status mark_row(db_storage *storage, db_table *side, db_block *block, uint32_t row,
                            bool is_sure) {
    carrier_bits *bits = carriers_of(side, block->table, block->number);
    if (bits == NULL && (bits = add_bits(storage, side, block)) == NULL) {
        return FAIL_MEMORY();
    }
    set_bit(bits->any, row, true);
    set_bit(bits->sure, row, is_sure);
    return PAWL_OK;
}

/* Frees the bits if that was the last one. */
static void clear_row(db_storage *storage, carrier_bits *bits, db_block *block, uint32_t row) {
    set_bit(bits->sure, row, false);
    set_bit(bits->any, row, false);
    for (uint32_t i = 0; i < BLOCK_CLUSTERS; i++) {
        if (atomic_load_explicit(&bits->any[(row / CLUSTER_ROWS + i) % BLOCK_CLUSTERS],
                                 memory_order_relaxed) != 0) {
            return;
        }
    }
    carrier_bits **link = &block->carriers;
    while (*link != bits) {
        link = &(*link)->next;
    }
    *link = bits->next;
    atomic_store_explicit(
        &atomic_load(&bits->side->hosts[block->table->archetype->number].directory)
             ->blocks[block->number],
        NULL, memory_order_release);
    garbage_retire(&storage->garbage, &bits->garbage, sizeof *bits, NULL);
}

pawl_status carriers_add(db_storage *storage, db_table *side, pawl_entity entity) {
    uint32_t row = 0;
    db_block *block = find_host(storage, entity, &row);
    ASSERT(block != NULL);
    return block != NULL ? mark_row(storage, side, block, row, false) : PAWL_OK;
}

void carriers_doubt(db_storage *storage, const db_table *side, pawl_entity entity) {
    carriers_settle(storage, side, entity, true, false);
}

void carriers_settle(db_storage *storage, const db_table *side, pawl_entity entity,
                     bool is_attached, bool is_enabled) {
    uint32_t row = 0;
    db_block *block = find_host(storage, entity, &row);
    carrier_bits *bits = block != NULL ? carriers_of(side, block->table, block->number) : NULL;
    if (bits != NULL && is_attached) {
        set_bit(bits->sure, row, is_enabled);
    } else if (bits != NULL) {
        clear_row(storage, bits, block, row);
    }
}

pawl_status carriers_copy_row(db_storage *storage, const db_block *from, uint32_t from_row,
                              db_block *to, uint32_t to_row) {
    for (const carrier_bits *bits = from->carriers; bits != NULL; bits = bits->next) {
        if (carriers_have(bits, from_row)) {
            PAWL_TRY(
                mark_row(storage, bits->side, to, to_row,
                         (atomic_load(&bits->sure[from_row / CLUSTER_ROWS]) & bit(from_row)) != 0));
        }
    }
    return PAWL_OK;
}

void carriers_forget_row(db_storage *storage, db_block *block, uint32_t row) {
    for (carrier_bits *bits = block->carriers, *next = NULL; bits != NULL; bits = next) {
        next = bits->next;
        if (carriers_have(bits, row)) {
            clear_row(storage, bits, block, row);
        }
    }
}

OUT_OF_LINE void carriers_tell_watchers(const db_storage *storage, const db_block *side_block,
                                        uint32_t cluster, uint64_t rows,
                                        const uint8_t *own_watchers) {
    while (rows != 0) {
        const pawl_entity entity = block_ids(side_block)[cluster * CLUSTER_ROWS + take_bit(&rows)];
        const uint64_t watchers = side_block->table->hosts[id_archetype(entity)].watchers &
                                  ~watcher_bit(own_watchers, id_archetype(entity));
        uint32_t row = 0;
        const db_block *block = watchers != 0 ? find_host(storage, entity, &row) : NULL;
        if (block != NULL) {
            block_tell_watchers(block, watchers, row / CLUSTER_ROWS, bit(row));
        }
    }
}
