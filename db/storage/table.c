#include "db/storage/table.h"

pawl_status table_open(db_table *table, const schema_archetype *archetype, garbage_queue *queue,
                       table_marks *marks, bool is_paged) {
    table->archetype = archetype;
    table->is_paged = is_paged;
    table->is_side = archetype->attached != NULL;
    table->marks = marks;
    bits_add(marks->may_shrink, archetype->number);
    table->column_of = archetype->column_of;
    table->garbage = queue;
    table->pools = memory_zeroed(queue->os, (archetype->column_count + 1) * sizeof(page_pool));
    table->watchers_of = memory_zeroed(queue->os, archetype->column_count * sizeof(uint64_t));
    table->changes =
        memory_zeroed(queue->os, (archetype->column_count + 1) * sizeof(column_changes));
    if (table->pools == NULL || table->watchers_of == NULL || table->changes == NULL) {
        return FAIL_MEMORY();
    }
    for (uint32_t i = 0; i < archetype->column_count; i++) {
        const schema_column *column = &archetype->columns[i];
        page_pool_open(&table->pools[i], queue->os, column->size,
                       is_paged && is_stored(column->component));
    }
    page_pool_open(&table->pools[archetype->column_count], queue->os, sizeof(pawl_entity), false);
    return PAWL_OK;
}

void table_close(db_table *table) {
    if (table->archetype == NULL) {
        return;
    }
    const os_table *os = table->garbage->os;
    for (uint32_t i = 0; i < table->made_count; i++) {
        memory_release(os, table_block(table, i)->changed);
    }
    for (uint32_t i = 0; table->pools != NULL && i <= table->archetype->column_count; i++) {
        /* A small image belongs to no slab. */
        if (table->made_count > 0 && !table->pools[i].is_paged) {
            image_release(page_swap_base(block_page(table_block(table, 0), i), NULL));
        }
        page_pool_close(&table->pools[i]);
    }
    if (table->grid != NULL) {
        split_tree_close(table->grid);
        memory_release(os, table->grid);
    }
    slab_release_all(&table->block_slabs, os);
    memory_release(os, table->pools);
    memory_release(os, table->watchers_of);
    memory_release(os, table->changes);
    memory_release(os, table->has_free);
    memory_release(os, atomic_load(&table->directory));
}

static pawl_status grow_directory(db_table *table, uint32_t count) {
    const os_table *os = table->garbage->os;
    PAWL_TRY(MEMORY_RESERVE(os, table->has_free, table->has_free_capacity, count / 64 + 1));
    if (count % 64 == 0) {
        table->has_free[count / 64] = 0;
    }
    block_directory *old = atomic_load_explicit(&table->directory, memory_order_relaxed);
    if (old != NULL && count < old->capacity) {
        return PAWL_OK;
    }
    const size_t capacity = max_u64(2 * (size_t)count, 4);
    block_directory *grown = memory_zeroed(os, sizeof *grown + capacity * sizeof(db_block *));
    if (grown == NULL) {
        return FAIL_MEMORY();
    }
    grown->capacity = capacity;
    if (old != NULL) {
        memcpy(grown->blocks, old->blocks, count * sizeof(db_block *));
    }
    atomic_store_explicit(&table->directory, grown, memory_order_release);
    if (old != NULL) {
        garbage_retire(table->garbage, &old->garbage, old->capacity * sizeof(db_block *), NULL);
    }
    return PAWL_OK;
}

/* A commit must look at each change of a unique key, a cascading link, a realm or a link to one,
 * and at each handle, so those stay with rows. */
static bool is_draftable(const schema_archetype *archetype, uint32_t column) {
    const schema_component *component = archetype->columns[column].component;
    return is_stored(component) && component->unbounded_count == 0 && !component->has_unique &&
           !component->has_cascade && column != archetype->own_realm_column &&
           column != archetype->space.realm_column;
}

static pawl_status make_block(db_table *table) {
    const os_table *os = table->garbage->os;
    const schema_archetype *archetype = table->archetype;
    const uint32_t count = table->made_count;
    PAWL_TRY(grow_directory(table, count));
    const size_t pages_end = sizeof(db_block) + archetype->column_count * sizeof(db_page);
    watch_bits *changed =
        table->watcher_count > 0 ? memory_zeroed(os, table->watcher_count * sizeof *changed) : NULL;
    db_block *made = changed != NULL || table->watcher_count == 0
                         ? slab_take(&table->block_slabs, os, pages_end + table->location_bytes)
                         : NULL;
    if (made == NULL) {
        memory_release(os, changed);
        return FAIL_MEMORY();
    }
    made->table = table;
    made->number = count;
    made->changed = changed;
    made->locations = table->grid != NULL ? (void *)((uint8_t *)made + pages_end) : NULL;
    made->free_count = BLOCK_ROWS;
    memset(made->free, 0xff, sizeof made->free);
    for (uint32_t i = 0; i <= archetype->column_count; i++) {
        const schema_component *component =
            i < archetype->column_count ? archetype->columns[i].component : NULL;
        db_page *opened = block_page(made, i);
        opened->block = made;
        atomic_init(&opened->edition, 1);
        opened->column = i;
        opened->first_slot = count * BLOCK_ROWS;
        opened->size = component != NULL ? component->size : sizeof(pawl_entity);
        opened->is_single = component != NULL && is_single(component);
        opened->is_commit_only = component != NULL && component->storage == PAWL_COMMIT_ONLY;
        opened->is_position = table->grid != NULL && i == archetype->space.position_column;
        opened->is_indexed = component != NULL && component->index_count > 0;
        opened->is_transient = component != NULL && !is_stored(component);
        opened->is_paged = table->pools[i].is_paged;
        opened->is_draftable = component != NULL && is_draftable(archetype, i);
    }
    atomic_load_explicit(&table->directory, memory_order_relaxed)->blocks[table->made_count++] =
        made;
    return PAWL_OK;
}

static void give_back_pages(db_block *block, uint32_t count) {
    for (uint32_t i = 0; i < count; i++) {
        db_page *page = block_page(block, i);
        if (!page->is_paged) {
            ASSERT(atomic_load(&page->newest) == NULL);
            atomic_fetch_add(&page->edition, 1);
            image_release(page_swap_base(page, NULL));
            (void)page_pool_trim(page_pool_of(page), true);
        }
    }
}

static pawl_status take_pages(db_block *block) {
    db_table *table = block->table;
    for (uint32_t i = 0; i <= table->archetype->column_count; i++) {
        db_page *taker = block_page(block, i);
        if (taker->is_paged) {
            continue;
        }
        page_image *image =
            page_pool_take(&table->pools[i], taker->is_transient ? BLOCK_ROWS : block->capacity);
        if (image == NULL) {
            give_back_pages(block, i);
            return FAIL_MEMORY();
        }
        (void)page_swap_base(taker, image);
    }
    return PAWL_OK;
}

static void note_free(db_block *block) {
    db_table *table = block->table;
    table->has_free[block->number / 64] |= bit(block->number);
    table->first_free_word = min_u64(table->first_free_word, block->number / 64);
}

OUT_OF_LINE pawl_status table_add_block(db_table *table, uint32_t rows) {
    ASSERT_LOCKED(table->garbage->lock);
    const uint32_t count = table_block_count(table);
    if (count == MAX_TABLE_BLOCKS) {
        return FAIL(PAWL_LIMIT, "archetype \"%s\" is full at 2^31 entities",
                    table->archetype->name);
    }
    if (count == table->made_count) {
        PAWL_TRY(make_block(table));
    }
    table_block(table, count)->capacity =
        count == 0 && !table->is_paged ? capacity_for(rows) : BLOCK_ROWS;
    PAWL_TRY(take_pages(table_block(table, count)));
    note_free(table_block(table, count));
    atomic_store_explicit(&table->block_count, count + 1, memory_order_release);
    return PAWL_OK;
}

void table_drop_block(db_table *table) {
    ASSERT_LOCKED(table->garbage->lock);
    ASSERT(table_block(table, table_block_count(table) - 1)->free_count == BLOCK_ROWS);
    const uint32_t last = table_block_count(table) - 1;
    give_back_pages(table_block(table, last), table->archetype->column_count + 1);
    atomic_store_explicit(&table_block(table, last)->used_rows, 0, memory_order_relaxed);
    table->has_free[last / 64] &= ~bit(last);
    atomic_store_explicit(&table->block_count, last, memory_order_release);
}

void block_take_slots(db_block *block, uint32_t cluster, uint64_t rows) {
    ASSERT_LOCKED(block->table->garbage->lock);
    ASSERT((block->free[cluster] & rows) == rows);
    if (rows == 0) {
        return;
    }
    const uint32_t end_row = (cluster + 1) * CLUSTER_ROWS - (uint32_t)__builtin_clzll(rows);
    ASSERT(end_row <= block->capacity);
    if (end_row > atomic_load_explicit(&block->used_rows, memory_order_relaxed)) {
        atomic_store_explicit(&block->used_rows, end_row, memory_order_relaxed);
    }
    block->free[cluster] &= ~rows;
    block->free_count -= count_bits(rows);
    if (block->free_count == 0) {
        block->table->has_free[block->number / 64] &= ~bit(block->number);
    }
}

uint32_t table_next_free(const db_table *table, uint32_t slot) {
    while (slot < table_block_count(table) * BLOCK_ROWS) {
        const uint32_t number = slot / BLOCK_ROWS;
        uint64_t blocks = table->has_free[number / 64] >> number % 64;
        if ((blocks & 1) == 0) {
            slot = (blocks != 0 ? number + take_bit(&blocks) : (number / 64 + 1) * 64) * BLOCK_ROWS;
            continue;
        }
        uint64_t slots = table_block(table, number)->free[slot % BLOCK_ROWS / CLUSTER_ROWS] >>
                         slot % CLUSTER_ROWS;
        if (slots != 0) {
            return slot + take_bit(&slots);
        }
        slot = (slot / CLUSTER_ROWS + 1) * CLUSTER_ROWS;
    }
    return NO_SLOT;
}

uint32_t table_lowest_free(db_table *table) {
    ASSERT_LOCKED(table->garbage->lock);
    const size_t words = (table_block_count(table) + 63) / 64;
    while (table->first_free_word < words && table->has_free[table->first_free_word] == 0) {
        table->first_free_word++;
    }
    if (table->first_free_word >= words) {
        return NO_SLOT;
    }
    uint64_t blocks = table->has_free[table->first_free_word];
    return table_next_free(table, ((uint32_t)table->first_free_word * 64 + take_bit(&blocks)) *
                                      BLOCK_ROWS);
}

pawl_status table_find_slot(db_table *table, db_block **block, uint32_t *row) {
    uint32_t slot = table_lowest_free(table);
    if (slot == NO_SLOT) {
        slot = table_block_count(table) * BLOCK_ROWS;
        PAWL_TRY(table_add_block(table, 1));
    }
    *block = table_block(table, slot / BLOCK_ROWS);
    *row = slot % BLOCK_ROWS;
    return PAWL_OK;
}

void block_free_slot(db_block *block, uint32_t row) {
    ASSERT_LOCKED(block->table->garbage->lock);
    ASSERT(!bits_have(block->free, row) && !page_is_enabled(&block->identity, row));
    block->free[row / CLUSTER_ROWS] |= bit(row);
    block->free_count++;
    bits_add(block->table->marks->may_shrink, block->table->archetype->number);
    note_free(block);
}

void block_vacate_slot(db_block *block, uint32_t row) {
    ASSERT_LOCKED(block->table->garbage->lock);
    ASSERT(!bits_have(block->free, row) && !bits_have(block->vacated, row));
    block->vacated[row / CLUSTER_ROWS] |= bit(row);
    if (!block->has_vacated) {
        block->has_vacated = true;
        block->next_vacated = block->table->vacated;
        block->table->vacated = block;
        bits_add(block->table->marks->has_vacated, block->table->archetype->number);
    }
}

void table_free_vacated(db_table *table) {
    ASSERT_LOCKED(table->garbage->lock);
    for (db_block *block = table->vacated; block != NULL; block = block->next_vacated) {
        block->has_vacated = false;
        for (uint32_t cluster = 0; cluster < BLOCK_CLUSTERS; cluster++) {
            while (block->vacated[cluster] != 0) {
                const uint32_t row = cluster * CLUSTER_ROWS + take_bit(&block->vacated[cluster]);
                if (table->is_side && entity_map_find(table->map, block_ids(block)[row]) ==
                                          block->identity.first_slot + row) {
                    entity_map_remove(table->map, block_ids(block)[row]);
                }
                block_free_slot(block, row);
            }
        }
    }
    table->vacated = NULL;
}

void table_measure(const db_table *table, pawl_db_stats *stats) {
    const uint32_t columns = table->archetype->column_count;
    for (uint32_t i = 0; i < columns; i++) {
        stats->page_bytes += page_pool_bytes(&table->pools[i]);
    }
    stats->index_bytes += table->grid != NULL ? split_tree_bytes(table->grid) : 0;
    stats->entity_bytes +=
        page_pool_bytes(&table->pools[columns]) + slab_used_bytes(&table->block_slabs) +
        table->made_count * (sizeof(db_block *) + table->watcher_count * sizeof(watch_bits));
}

void block_tell_watchers(const db_block *block, uint64_t watchers, uint32_t cluster,
                         uint64_t rows) {
    while (watchers != 0) {
        atomic_fetch_or_explicit(&block->changed[take_bit(&watchers)].words[cluster], rows,
                                 memory_order_relaxed);
    }
}

void page_set_dirty(db_page *page, db_page **dirty_pages, uint32_t row) {
    ASSERT_LOCKED(page->block->table->garbage->lock);
    ASSERT(page->is_single && is_stored(page_component(page)));
    bits_add(page->dirty, row);
    if (!atomic_load_explicit(&page->listed, memory_order_relaxed)) {
        atomic_store(&page->listed, true);
        page->next_dirty = *dirty_pages;
        *dirty_pages = page;
    }
}

static void check_page(const db_page *page) {
    const db_block *block = page->block;
    for (uint32_t cluster = 0; cluster < BLOCK_CLUSTERS; cluster++) {
        const uint64_t enabled = page_enabled_word(page, cluster);
        ASSERT((enabled & ~page_enabled_word(&block->identity, cluster)) == 0);
        ASSERT((enabled == UINT64_MAX) ==
               ((atomic_load(&page->full_clusters) >> cluster & 1) != 0));
    }
}

static void check_block(db_block *block) {
    const db_table *table = block->table;
    uint32_t free_count = 0;
    for (uint32_t cluster = 0; cluster < BLOCK_CLUSTERS; cluster++) {
        const uint64_t unused = block->free[cluster] | block->vacated[cluster];
        ASSERT((unused & page_enabled_word(&block->identity, cluster)) == 0);
        ASSERT((block->free[cluster] & block->vacated[cluster]) == 0);
        ASSERT(block->vacated[cluster] == 0 || block->has_vacated);
        free_count += (uint32_t)__builtin_popcountll(block->free[cluster]);
    }
    ASSERT(free_count == block->free_count);
    ASSERT((free_count > 0) == bits_have(table->has_free, block->number));
    ASSERT(free_count == 0 || block->number / 64 >= table->first_free_word);
    for (uint32_t i = 0; i <= table->archetype->column_count; i++) {
        check_page(block_page(block, i));
    }
}

void table_check_invariants(const db_table *table) {
    ASSERT_LOCKED(table->garbage->lock);
    ASSERT(table_block_count(table) <= table->made_count);
    for (uint32_t number = 0; number < table->made_count; number++) {
        db_block *block = table_block(table, number);
        ASSERT(block->table == table && block->number == number);
        if (number < table_block_count(table)) {
            check_block(block);
        } else {
            ASSERT(block->free_count == BLOCK_ROWS);
        }
    }
}
