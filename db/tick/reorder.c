#include "db/tick/reorder.h"

#include "db/space/spatial_index.h"

enum {
    DISORDER_SHARE = 8,
    REALM_WEIGHT = 2,
    LOOK_SHARE = 256, /* of the table, at each fence */
    SORT_SHARE = 1024,
    MIN_SORTED_ROWS = 32,
    MAX_SORTED_ROWS = 16 * BLOCK_ROWS,
    BATCH_ENTRIES = 64
};

static bool is_alive(const db_table *table, uint32_t slot) {
    return slot / BLOCK_ROWS < table_block_count(table) &&
           page_is_enabled(&table_block(table, slot / BLOCK_ROWS)->identity, slot % BLOCK_ROWS);
}

static bool is_settled(const db_table *table, uint32_t slot) {
    return is_alive(table, slot) &&
           (versioned_rows(&table_block(table, slot / BLOCK_ROWS)->identity,
                           slot % BLOCK_ROWS / CLUSTER_ROWS) &
            bit(slot)) == 0;
}

/* A row among those of another realm costs a run of its own. The order of cells matters only in a
 * realm that fills whole blocks. */
static uint32_t count_disorder(const db_world *world, const db_block *block) {
    uint32_t by_realm = 0;
    uint32_t by_cell = 0;
    uint32_t realms = 0;
    location last = {0};
    for (uint32_t cluster = 0; cluster < BLOCK_CLUSTERS; cluster++) {
        for (uint64_t rows = page_enabled_word(&block->identity, cluster); rows != 0;) {
            const location at = location_of(block, cluster * CLUSTER_ROWS + take_bit(&rows));
            if (at.realm == last.realm && realms > 0) {
                by_cell += at.cell < last.cell;
            } else {
                by_realm += realm_at(world->realms, at.realm)->entity.id <
                            realm_at(world->realms, last.realm)->entity.id;
                realms++;
            }
            last = at;
        }
    }
    return realms == 1 ? by_cell : by_realm * REALM_WEIGHT;
}

static void look_over(const mover *moving, const db_table *table, reordering *state) {
    uint32_t end = table_block_count(table) * BLOCK_ROWS;
    while (end > 0 && table_block(table, end / BLOCK_ROWS - 1)->free_count == BLOCK_ROWS) {
        end -= BLOCK_ROWS;
    }
    for (uint64_t left = table->live_count / LOOK_SHARE / BLOCK_ROWS + 1;
         left > 0 && state->slot < end; left--) {
        state->disorder +=
            count_disorder(moving->txn->world, table_block(table, state->slot / BLOCK_ROWS));
        state->slot += BLOCK_ROWS;
    }
    if (state->disorder > table->live_count / DISORDER_SHARE &&
        table->live_count > 2 * (uint64_t)moving->compactor->tolerated_holes) {
        *state = (reordering){.gap_end = 1};
    } else if (state->slot >= end) {
        *state = (reordering){0};
    }
}

typedef struct sorter {
    mover *moving;
    db_table *table;
    reordering *state;
    uint32_t width;                       /* of the gap */
    uint64_t taken[MAX_SORTED_ROWS / 64]; /* the slots after the gap whose rows are on their way */
} sorter;

/* Takes the row that an entry stands for into the gap, unless that is full. */
static pawl_status take_row(sorter *sorting, const uint64_t *entry, bool *has_room) {
    const db_world *world = sorting->moving->txn->world;
    db_table *table = sorting->table;
    reordering *state = sorting->state;
    const uint32_t from = entity_map_find(&world->storage.entities, (pawl_entity){entry[2]});
    uint64_t own[GRID_ENTRY_WORDS];
    if (from == NO_SLOT || from < state->slot || !is_settled(table, from)) {
        return PAWL_OK;
    }
    location_entry(world->realms,
                   location_of(table_block(table, from / BLOCK_ROWS), from % BLOCK_ROWS),
                   (pawl_entity){entry[2]}, own);
    if (key_compare(own, entry, GRID_KEY_WORDS) != 0) {
        return PAWL_OK;
    }
    /* Whatever was spawned into the gap meanwhile stays there. */
    const uint32_t to = (uint32_t)min_u64(table_next_free(table, state->slot), from);
    *has_room = to < state->gap_end;
    state->slot = *has_room ? to + 1 : state->gap_end;
    if (!*has_room || to == from) {
        return PAWL_OK;
    }
    if (from - state->gap_end < MAX_SORTED_ROWS) {
        bits_add(sorting->taken, from - state->gap_end);
    }
    return moves_add(sorting->moving, table, from, to);
}

static pawl_status fill_gap(sorter *sorting, bool *is_done) {
    reordering *state = sorting->state;
    const mover *moving = sorting->moving;
    const uint64_t until_bytes = (moving->spent_bytes + moving->compactor->budget_bytes + 1) / 2;
    bool has_room = true;
    for (uint32_t seen = 0; has_room && !*is_done && seen < 4 * sorting->width;
         seen += BATCH_ENTRIES) {
        uint64_t entries[BATCH_ENTRIES * GRID_ENTRY_WORDS];
        const size_t count = btree_scan(
            sorting->table->grid->present, (uint64_t[]){state->realm, state->cell, state->id},
            (uint64_t[]){UINT64_MAX, UINT64_MAX, UINT64_MAX}, false, entries, BATCH_ENTRIES);
        for (const uint64_t *entry = entries;
             has_room && entry < entries + count * GRID_ENTRY_WORDS; entry += GRID_ENTRY_WORDS) {
            has_room = moving->spent_bytes < until_bytes;
            if (has_room) {
                PAWL_TRY(take_row(sorting, entry, &has_room));
            }
            state->realm = entry[0];
            state->cell = entry[1];
            state->id = entry[2] + has_room;
        }
        *is_done = has_room && count < BATCH_ENTRIES;
    }
    return PAWL_OK;
}

static pawl_status widen_gap(sorter *sorting) {
    mover *moving = sorting->moving;
    db_table *table = sorting->table;
    reordering *state = sorting->state;
    const uint32_t first = state->gap_end;
    const uint32_t end = state->slot + sorting->width;
    for (uint32_t to = end;
         state->gap_end < end && (state->gap_end == first || mover_has_budget(moving));
         state->gap_end++) {
        if (!is_settled(table, state->gap_end) ||
            bits_have(sorting->taken, state->gap_end - first)) {
            continue;
        }
        uint32_t hole = NO_SLOT;
        while ((hole = table_next_free(table, to)) == NO_SLOT) {
            PAWL_TRY(table_add_block(table, BLOCK_ROWS));
        }
        to = hole;
        PAWL_TRY(moves_add(moving, table, state->gap_end, to));
    }
    return PAWL_OK;
}

pawl_status reorder_rows(mover *moving, db_table *table, reordering *state) {
    const db_world *world = moving->txn->world;
    /* The registers may be damaged, or be those of an archetype that had this number before. */
    if (state->gap_end > 0 &&
        (state->slot > state->gap_end ||
         state->gap_end > table_block_count(table) * BLOCK_ROWS + MAX_SORTED_ROWS)) {
        *state = (reordering){0};
    }
    if (state->gap_end == 0) {
        look_over(moving, table, state);
        return PAWL_OK;
    }
    /* The holes of the last step are not free yet, and going on would only grow the table. */
    if (snapshots_oldest(&world->mvcc.snapshots) < table->last_move_tsn ||
        !mover_has_budget(moving)) {
        return PAWL_OK;
    }
    sorter sorting = {moving,
                      table,
                      state,
                      (uint32_t)min_u64(max_u64(table->live_count / SORT_SHARE, MIN_SORTED_ROWS),
                                        MAX_SORTED_ROWS),
                      {0}};
    bool is_done = false;
    PAWL_TRY(fill_gap(&sorting, &is_done));
    if (is_done) {
        *state = (reordering){0};
        return PAWL_OK;
    }
    return widen_gap(&sorting);
}
