#include "db/table.h"

#include "db/places.h"
#include "os/error.h"

pawl_status table_open(table *rows, const schema_archetype *archetype, garbage_queue *queue,
                       bool is_paged) {
    rows->archetype = archetype;
    rows->is_paged = is_paged;
    rows->may_shrink = true;
    rows->column_of = archetype->column_of;
    rows->garbage = queue;
    rows->page_slabs = memory_zeroed(queue->os, (archetype->column_count + 1) * sizeof(slab_pool));
    rows->watchers_of = memory_zeroed(queue->os, archetype->column_count * sizeof(uint64_t));
    const bool has_position = archetype->place.axis_count > 0;
    rows->grid = has_position ? btree_create(queue->os, GRID_KEY_WORDS) : NULL;
    return rows->page_slabs != NULL && rows->watchers_of != NULL &&
                   has_position == (rows->grid != NULL)
               ? PAWL_OK
               : FAIL_MEMORY();
}

void table_close(table *rows) {
    if (rows->archetype == NULL) {
        return;
    }
    const os_table *os = rows->garbage->os;
    for (uint32_t i = 0; i < rows->made_count; i++) {
        memory_release(os, table_block(rows, i)->changed);
    }
    for (uint32_t i = 0; rows->page_slabs != NULL && i <= rows->archetype->column_count; i++) {
        slab_release_all(&rows->page_slabs[i], os);
    }
    if (rows->grid != NULL) {
        btree_destroy(rows->grid);
    }
    slab_release_all(&rows->block_slabs, os);
    memory_release(os, rows->page_slabs);
    memory_release(os, rows->watchers_of);
    memory_release(os, rows->has_free);
    memory_release(os, atomic_load(&rows->directory));
}

static pawl_status grow_directory(table *rows, uint32_t count) {
    const os_table *os = rows->garbage->os;
    PAWL_TRY(MEMORY_RESERVE(os, rows->has_free, rows->has_free_capacity, count / 64 + 1));
    if (count % 64 == 0) {
        rows->has_free[count / 64] = 0;
    }
    block_directory *old = atomic_load_explicit(&rows->directory, memory_order_relaxed);
    if (old != NULL && count < old->capacity) {
        return PAWL_OK;
    }
    const size_t capacity = max_u64(2 * (size_t)count, 4);
    block_directory *grown = memory_zeroed(os, sizeof *grown + capacity * sizeof(block *));
    if (grown == NULL) {
        return FAIL_MEMORY();
    }
    grown->capacity = capacity;
    if (old != NULL) {
        memcpy(grown->blocks, old->blocks, count * sizeof(block *));
    }
    atomic_store_explicit(&rows->directory, grown, memory_order_release);
    if (old != NULL) {
        garbage_retire(rows->garbage, &old->garbage, old->capacity * sizeof(block *), NULL);
    }
    return PAWL_OK;
}

/* The ids' page comes after the columns'. */
static page *page_at(block *in, uint32_t number) {
    return number < in->table->archetype->column_count ? &in->pages[number] : &in->identity;
}

static pawl_status make_block(table *rows) {
    const os_table *os = rows->garbage->os;
    const schema_archetype *archetype = rows->archetype;
    const uint32_t count = rows->made_count;
    PAWL_TRY(grow_directory(rows, count));
    const size_t pages_end = sizeof(block) + archetype->column_count * sizeof(page);
    watch_bits *changed =
        rows->watcher_count > 0 ? memory_zeroed(os, rows->watcher_count * sizeof *changed) : NULL;
    block *made = changed != NULL || rows->watcher_count == 0
                      ? slab_take(&rows->block_slabs, os,
                                  pages_end + (rows->grid != NULL ? sizeof(block_places) : 0))
                      : NULL;
    if (made == NULL) {
        memory_release(os, changed);
        return FAIL_MEMORY();
    }
    made->table = rows;
    made->number = count;
    made->changed = changed;
    made->places = rows->grid != NULL ? (block_places *)((uint8_t *)made + pages_end) : NULL;
    made->free_count = BLOCK_ROWS;
    memset(made->free, 0xff, sizeof made->free);
    for (uint32_t i = 0; i <= archetype->column_count; i++) {
        const schema_component *component =
            i < archetype->column_count ? archetype->columns[i].component : NULL;
        page *opened = page_at(made, i);
        opened->block = made;
        opened->column = i;
        opened->first_slot = count * BLOCK_ROWS;
        opened->size = component != NULL ? component->size : sizeof(pawl_entity);
        opened->is_single = component != NULL && is_single(component);
        opened->is_position = rows->grid != NULL && i == archetype->place.position_column;
        opened->is_paged = component != NULL && is_stored(component) && rows->is_paged;
    }
    atomic_load_explicit(&rows->directory, memory_order_relaxed)->blocks[rows->made_count++] = made;
    return PAWL_OK;
}

static void give_back_pages(block *in, uint32_t count) {
    for (uint32_t i = 0; i < count; i++) {
        if (!page_at(in, i)->is_paged) {
            slab_give_back(&in->table->page_slabs[i], in->table->garbage->os,
                           page_bytes(page_at(in, i)));
        }
    }
}

static pawl_status take_pages(block *in) {
    table *rows = in->table;
    for (uint32_t i = 0; i <= rows->archetype->column_count; i++) {
        page *taker = page_at(in, i);
        if (taker->is_paged) {
            continue;
        }
        uint8_t *data = slab_take(&rows->page_slabs[i], rows->garbage->os, page_bytes(taker));
        if (data == NULL) {
            give_back_pages(in, i);
            return FAIL_MEMORY();
        }
        atomic_store_explicit(&taker->data, data, memory_order_relaxed);
    }
    return PAWL_OK;
}

static void note_free(block *in) {
    table *rows = in->table;
    rows->has_free[in->number / 64] |= bit(in->number);
    rows->first_free_word = min_u64(rows->first_free_word, in->number / 64);
}

OUT_OF_LINE pawl_status table_add_block(table *rows) {
    const uint32_t count = table_block_count(rows);
    if (count == MAX_TABLE_BLOCKS) {
        return FAIL(PAWL_LIMIT, "archetype \"%s\" is full at 2^31 entities", rows->archetype->name);
    }
    PAWL_TRY(count == rows->made_count ? make_block(rows) : PAWL_OK);
    PAWL_TRY(take_pages(table_block(rows, count)));
    note_free(table_block(rows, count));
    atomic_store_explicit(&rows->block_count, count + 1, memory_order_release);
    return PAWL_OK;
}

void table_drop_block(table *rows) {
    const uint32_t last = table_block_count(rows) - 1;
    give_back_pages(table_block(rows, last), rows->archetype->column_count + 1);
    rows->has_free[last / 64] &= ~bit(last);
    atomic_store_explicit(&rows->block_count, last, memory_order_release);
}

static void count_taken(block *in, uint32_t count) {
    in->free_count -= count;
    if (in->free_count == 0) {
        in->table->has_free[in->number / 64] &= ~bit(in->number);
    }
}

void block_take_slot(block *in, uint32_t row) {
    in->free[row / CLUSTER_ROWS] &= ~bit(row);
    count_taken(in, 1);
}

void block_take_slots(block *in, uint32_t cluster, uint64_t rows) {
    in->free[cluster] &= ~rows;
    count_taken(in, (uint32_t)__builtin_popcountll(rows));
}

uint32_t table_next_free(const table *rows, uint32_t slot) {
    while (slot < table_block_count(rows) * BLOCK_ROWS) {
        const uint32_t number = slot / BLOCK_ROWS;
        uint64_t blocks = rows->has_free[number / 64] >> number % 64;
        if ((blocks & 1) == 0) {
            slot = (blocks != 0 ? number + take_bit(&blocks) : (number / 64 + 1) * 64) * BLOCK_ROWS;
            continue;
        }
        uint64_t slots = table_block(rows, number)->free[slot % BLOCK_ROWS / CLUSTER_ROWS] >>
                         slot % CLUSTER_ROWS;
        if (slots != 0) {
            return slot + take_bit(&slots);
        }
        slot = (slot / CLUSTER_ROWS + 1) * CLUSTER_ROWS;
    }
    return NO_SLOT;
}

uint32_t table_lowest_free(table *rows) {
    const size_t words = (table_block_count(rows) + 63) / 64;
    while (rows->first_free_word < words && rows->has_free[rows->first_free_word] == 0) {
        rows->first_free_word++;
    }
    if (rows->first_free_word >= words) {
        return NO_SLOT;
    }
    uint64_t blocks = rows->has_free[rows->first_free_word];
    return table_next_free(rows,
                           ((uint32_t)rows->first_free_word * 64 + take_bit(&blocks)) * BLOCK_ROWS);
}

pawl_status table_take_slot(table *rows, block **in, uint32_t *row) {
    uint32_t slot = table_lowest_free(rows);
    if (slot == NO_SLOT) {
        slot = table_block_count(rows) * BLOCK_ROWS;
        PAWL_TRY(table_add_block(rows));
    }
    *in = table_block(rows, slot / BLOCK_ROWS);
    *row = slot % BLOCK_ROWS;
    block_take_slot(*in, *row);
    return PAWL_OK;
}

void block_free_slot(block *in, uint32_t row) {
    in->free[row / CLUSTER_ROWS] |= bit(row);
    in->free_count++;
    in->table->may_shrink = true;
    note_free(in);
}

void block_vacate_slot(block *in, uint32_t row) {
    in->vacated[row / CLUSTER_ROWS] |= bit(row);
    if (!in->has_vacated) {
        in->has_vacated = true;
        in->next_vacated = in->table->vacated;
        in->table->vacated = in;
    }
}

void table_free_vacated(table *rows) {
    for (block *in = rows->vacated; in != NULL; in = in->next_vacated) {
        in->has_vacated = false;
        for (uint32_t cluster = 0; cluster < BLOCK_CLUSTERS; cluster++) {
            while (in->vacated[cluster] != 0) {
                block_free_slot(in, cluster * CLUSTER_ROWS + take_bit(&in->vacated[cluster]));
            }
        }
    }
    rows->vacated = NULL;
}

void table_measure(const table *rows, pawl_db_stats *stats) {
    const uint32_t columns = rows->archetype->column_count;
    for (uint32_t i = 0; i < columns; i++) {
        stats->page_bytes += slab_used_bytes(&rows->page_slabs[i]);
    }
    stats->index_bytes += rows->grid != NULL ? btree_bytes(rows->grid) : 0;
    stats->entity_bytes +=
        slab_used_bytes(&rows->page_slabs[columns]) + slab_used_bytes(&rows->block_slabs) +
        rows->made_count * (sizeof(block *) + rows->watcher_count * sizeof(watch_bits));
}

void block_tell_watchers(const block *in, uint64_t watchers, uint32_t cluster, uint64_t rows) {
    while (watchers != 0) {
        atomic_fetch_or_explicit(&in->changed[take_bit(&watchers)].words[cluster], rows,
                                 memory_order_relaxed);
    }
}

static void mark_cluster(page *written, uint32_t cluster, uint64_t rows, uint64_t watchers) {
    block_tell_watchers(written->block, watchers, cluster, rows);
    written->dirty[cluster] |= rows;
}

/* The fence reads the list only once it owns everything, so the order of these is free. */
static void list_dirty(page *written, _Atomic(page *) *dirty_pages) {
    if (is_stored(written->block->table->archetype->columns[written->column].component) &&
        !atomic_load_explicit(&written->listed, memory_order_relaxed) &&
        !atomic_exchange_explicit(&written->listed, true, memory_order_relaxed)) {
        written->next_dirty = atomic_exchange_explicit(dirty_pages, written, memory_order_relaxed);
    }
}

void page_mark_written(page *written, _Atomic(page *) *dirty_pages, uint32_t first, uint32_t end) {
    const uint64_t watchers = written->block->table->watchers_of[written->column];
    if (end - first == BLOCK_ROWS && watchers == 0) {
        memset(written->dirty, 0xff, sizeof written->dirty);
    } else {
        for (uint32_t cluster = first / CLUSTER_ROWS; cluster * CLUSTER_ROWS < end; cluster++) {
            mark_cluster(written, cluster, cluster_bits(cluster, first, end), watchers);
        }
    }
    list_dirty(written, dirty_pages);
}

void page_mark_rows(page *written, _Atomic(page *) *dirty_pages, const uint64_t *rows) {
    for (uint32_t cluster = 0; cluster < BLOCK_CLUSTERS; cluster++) {
        if (rows[cluster] != 0) {
            mark_cluster(written, cluster, rows[cluster],
                         written->block->table->watchers_of[written->column]);
            list_dirty(written, dirty_pages);
        }
    }
}
