/* One archetype's rows: blocks of 1,024, each with a page per column.
 *
 * 1. A page's bytes and enabled bits are what every open snapshot sees, apart from rows and pages
 *    that have versions. A dead row has no bit set.
 * 2. A slot is free only when no snapshot sees an entity in it, so a spawn may write its pages
 *    at once.
 * 3. Blocks never move. An empty one at the end gives up its pages, and the rest of it stays for
 *    readers that still count it.
 * 4. Slots and blocks change under the commit lock. So do dirty bits, and the bytes of every column
 *    that is stored.
 * 5. The first block starts small. The latest image of each of its pages has room for `capacity`
 *    rows, and an older one for all the rows that its readers see. Transient and paged pages are
 *    always whole.
 * 6. In a side table, a row has the id of the entity that carries it. An id can come back there, so
 *    a dead row that is still in the map lives again in its slot. Under a runtime it stays in the
 * map until the fence, so that this does not depend on when it was folded. */
#ifndef PAWL_DB_STORAGE_TABLE_H
#define PAWL_DB_STORAGE_TABLE_H

#include "db/storage/entity_map.h"
#include "db/storage/geometry.h"
#include "db/storage/page_pool.h"
#include "db/storage/records.h"
#include "index/split_tree.h"

enum { MAX_TABLE_WATCHERS = 64, TABLE_WORDS = PAWL_MAX_ARCHETYPES / 64 };

/* A bit for each table that a fence has work for, so that it need not look at the others. */
typedef struct table_marks {
    uint64_t has_grid[TABLE_WORDS];
    uint64_t has_vacated[TABLE_WORDS];
    uint64_t
        may_shrink[TABLE_WORDS]; /* rows came or went since the fence last found nothing to do */
} table_marks;

/* One column of one block. The first cache line has all that reading or committing a row needs. */
typedef struct db_page {
    _Alignas(CACHE_LINE_BYTES) _Atomic(uint8_t *) data; /* the bytes of `base` */
    _Atomic(struct version_heads *) heads;              /* null while no row has a version */
    _Atomic(page_image *) newest;                       /* page version, or null; see images.h */
    struct db_block *block;
    uint32_t size; /* of a value */
    uint32_t column;
    uint32_t first_slot;
    /* A bit for each cluster with every row enabled. It spares most reads a second cache line. */
    _Atomic uint32_t full_clusters;
    bool is_single : 1; /* as its component, as is the next */
    bool is_commit_only : 1;
    bool is_position : 1;
    bool is_indexed : 1;
    bool is_transient : 1;
    bool is_draftable;   /* a system may write it through a draft; see draft.h */
    atomic_bool is_warm; /* it has had a draft lately; only then can its images be shared */
    atomic_bool listed;  /* among the dirty pages */
    bool is_paged;       /* see pager.h, as for the next three */
    atomic_bool is_resident;
    _Atomic uint8_t uses;
    _Atomic uint16_t last_user;
    /* How many rows systems have staged in it at one snapshot, whose low bits are `staged_at`. */
    uint16_t staged_rows;
    uint32_t staged_at;

    _Alignas(CACHE_LINE_BYTES) _Atomic(page_image *) base;
    page_image *oldest; /* page version */
    _Atomic(struct page_draft *) draft;
    _Atomic(struct page_draft *) spare;
    /* The spare's image and its bytes. These are hints for prefetching, and may be stale. */
    _Atomic(page_image *) spare_image;
    _Atomic(uint8_t *) spare_bytes;
    _Atomic uint64_t edition;    /* while it is warm, counts the changes of its latest image */
    struct page_draft *unsealed; /* its last attachment to the log, until `unsealed_at` is sealed */
    uint64_t unsealed_at;
    bool was_drafted; /* since warm pages were last swept */
    bool is_busy;     /* its last draft touched enough rows to be worth it */
    bool is_sparse;   /* its last draft changed few rows, and came on top of a page version */

    _Alignas(CACHE_LINE_BYTES) _Atomic uint64_t enabled[BLOCK_CLUSTERS];
    uint64_t dirty[BLOCK_CLUSTERS]; /* written in place since the last seal */
    struct db_page *next_dirty;
    struct db_page *next_warm;

    /* The pager's. */
    _Atomic uint32_t pins;
    _Atomic uint64_t stored_at;
    struct db_page *next_resident;
    uint64_t dropped_at;
} db_page;

_Static_assert(offsetof(db_page, base) == CACHE_LINE_BYTES, "the hot members fill one cache line");

/* A bit for each row of a block. */
typedef struct watch_bits {
    _Atomic uint64_t words[BLOCK_CLUSTERS];
} watch_bits;

typedef struct db_block {
    struct db_table *table;
    uint32_t number;
    uint32_t free_count;
    uint32_t capacity;          /* in rows */
    _Atomic uint32_t used_rows; /* no slot from here on has been taken since the block was added */
    watch_bits *changed;        /* for each watcher: rows added or written since it last looked */
    struct db_block *next_vacated;
    struct block_locations *locations; /* null unless the archetype has a position */
    struct carrier_bits *carriers;     /* a list; see carriers.h */
    bool has_vacated;
    uint64_t free[BLOCK_CLUSTERS];
    uint64_t vacated[BLOCK_CLUSTERS]; /* free at the next fence */
    /* The ids. Its enabled bits say which rows live, and its versions hold row_state. */
    db_page identity;
    db_page pages[];
} db_block;

typedef struct block_directory {
    garbage garbage;
    size_t capacity;
    db_block *blocks[];
} block_directory;

/* When a column last changed, in any row. It tells whether a scan is still right. */
typedef struct column_changes {
    /* The last commit that wrote a value. For a SingleVersion column, which also changes without a
     * commit, it counts the writes instead. */
    _Atomic uint64_t written;
    /* The last commit that enabled or disabled it or, for the ids' column, that
     * spawned or destroyed. */
    _Atomic uint64_t toggled;
} column_changes;

typedef struct db_table {
    _Alignas(CACHE_LINE_BYTES) const schema_archetype *archetype;
    const uint8_t *column_of; /* the archetype's, one load closer */
    _Atomic(block_directory *) directory;
    _Atomic uint32_t block_count;
    uint16_t watcher_count;
    bool is_side;
    uint64_t *watchers_of;   /* by column */
    column_changes *changes; /* by column, and then the ids' */
    garbage_queue *garbage;
    table_marks *marks;
    entity_map *map;           /* the storage's, or a side table's own */
    struct side_host *hosts;   /* of a side table, by archetype; see carriers.h */
    uint64_t reported_columns; /* whose transitions some system gets; see transitions.h */
    /* For an archetype with a position, the spatial index sets these two before there
     * is a block. */
    split_tree *grid;
    size_t location_bytes; /* what each block reserves for its `locations` */
    bool is_paged;
    bool reports_deaths; /* see watch.h */
    atomic_bool has_stale_grid;

    _Alignas(CACHE_LINE_BYTES) _Atomic uint64_t last_sequence[LANE_COUNT]; /* handed out */

    uint64_t live_count;
    uint64_t tick_spawns; /* by systems and commands, in this tick */
    uint32_t made_count;  /* of blocks, those past the end included */
    uint64_t last_move_tsn;
    uint64_t next_reordering[REORDERING_WORDS]; /* of the fence in progress */
    uint64_t *has_free;                         /* a bit for each block */
    size_t has_free_capacity;
    size_t first_free_word;
    db_block *vacated;
    slab_pool block_slabs;
    page_pool *pools; /* by column, and then the ids' */
} db_table;

/* Opens an empty table in zeroed memory. On failure, too, the caller closes it. */
pawl_status table_open(db_table *table, const schema_archetype *archetype, garbage_queue *queue,
                       table_marks *marks, bool is_paged);
void table_close(db_table *table);

static inline uint32_t table_block_count(const db_table *table) {
    return atomic_load_explicit(&table->block_count, memory_order_acquire);
}

static inline db_block *table_block(const db_table *table, uint32_t number) {
    ASSERT(number < MAX_TABLE_BLOCKS);
    return atomic_load_explicit(&table->directory, memory_order_acquire)->blocks[number];
}

/* The address of a row's value in the base image. If the page is paged, the caller must hold it. */
static inline uint8_t *page_value(const db_page *page, uint32_t row) {
    ASSERT(row <= BLOCK_ROWS);
    return atomic_load_explicit(&page->data, memory_order_acquire) + (size_t)row * page->size;
}

static inline size_t page_bytes(const db_page *page) {
    return (size_t)page->size * BLOCK_ROWS;
}

static inline pawl_entity *block_ids(const db_block *block) {
    return (pawl_entity *)atomic_load_explicit(&block->identity.data, memory_order_acquire);
}

static inline uint64_t page_enabled_word(const db_page *page, uint32_t cluster) {
    return atomic_load_explicit(&page->enabled[cluster], memory_order_relaxed);
}

static inline bool page_is_full(const db_page *page) {
    return atomic_load_explicit(&page->full_clusters, memory_order_relaxed) == ALL_CLUSTERS;
}

static inline bool page_is_enabled(const db_page *page, uint32_t row) {
    const uint32_t cluster = row / CLUSTER_ROWS;
    return (atomic_load_explicit(&page->full_clusters, memory_order_relaxed) >> cluster & 1) != 0 ||
           (page_enabled_word(page, cluster) & bit(row)) != 0;
}

/* Sets or clears the enabled bits of some rows of a cluster. The caller holds the commit lock. */
static inline void page_set_enabled(db_page *page, uint32_t cluster, uint64_t rows, bool enabled) {
    const uint64_t word = (page_enabled_word(page, cluster) & ~rows) | (enabled ? rows : 0);
    const uint32_t others =
        atomic_load_explicit(&page->full_clusters, memory_order_relaxed) & ~(1U << cluster);
    atomic_store_explicit(&page->enabled[cluster], word, memory_order_relaxed);
    atomic_store_explicit(&page->full_clusters, others | (uint32_t)(word == UINT64_MAX) << cluster,
                          memory_order_relaxed);
}

/* The capacity that the first block needs for so many rows. */
static inline uint32_t capacity_for(uint32_t rows) {
    return rows <= 2 ? 2 : UINT32_C(1) << (32 - __builtin_clz(rows - 1));
}

/* Adds a block whose slots are all free, with room for at least `rows` of them. The caller of this
 * and of the functions on slots below holds the commit lock. */
pawl_status table_add_block(db_table *table, uint32_t rows);
/* Removes the last block, whose slots must all be free. */
void table_drop_block(db_table *table);

/* Returns the lowest free slot, or NO_SLOT if every block is full. */
uint32_t table_lowest_free(db_table *table);
/* Returns the lowest free slot from `slot` on, or NO_SLOT. */
uint32_t table_next_free(const db_table *table, uint32_t slot);
/* Gives the lowest free slot, and adds a block if there is none. */
pawl_status table_find_slot(db_table *table, db_block **block, uint32_t *row);
/* Takes some free slots of a cluster, for a spawn, a move or the loader. The block has room for
 * them.
 */

void block_take_slots(db_block *block, uint32_t cluster, uint64_t rows);
void block_free_slot(db_block *block, uint32_t row);
/* Leaves a dead row's slot taken until table_free_vacated, which the fence calls. */
void block_vacate_slot(db_block *block, uint32_t row);
void table_free_vacated(db_table *table);

/* Notes an in-place write of a stored value, for the next seal. It needs the commit lock. */
void page_set_dirty(db_page *page, db_page **dirty_pages, uint32_t row);

/* Adds the table's memory to `stats`. The caller holds the commit lock. */
void table_measure(const db_table *table, pawl_db_stats *stats);

/* Makes some rows of a cluster unseen for `watchers`, which has a bit for each. Needs no lock. */
void block_tell_watchers(const db_block *block, uint64_t watchers, uint32_t cluster, uint64_t rows);

/* Some rows of a block, from `first` to before `end`. */
typedef struct row_selection {
    db_block *block;
    uint32_t first;
    uint32_t end;
    uint32_t count;
    const uint64_t *bits; /* one for each row of the block; null if no row in between is left out */
} row_selection;

static inline row_selection adjacent_rows(db_block *block, uint32_t first, uint32_t count) {
    return (row_selection){block, first, first + count, count, NULL};
}

/* The selected rows of a cluster that lies from that of `first` to that of the last row. */
static inline uint64_t selected_in(const row_selection *rows, uint32_t cluster) {
    return rows->bits != NULL ? rows->bits[cluster] : cluster_bits(cluster, rows->first, rows->end);
}

#define FOR_EACH_CLUSTER(cluster, rows)                                                         \
    for (uint32_t cluster = (rows)->first / CLUSTER_ROWS; cluster * CLUSTER_ROWS < (rows)->end; \
         cluster++)

/* Asserts the invariants above, and that the counts agree with the bits. The caller holds the
 * commit lock. */
void table_check_invariants(const db_table *table);

static inline page_pool *page_pool_of(const db_page *page) {
    return &page->block->table->pools[page->column];
}

/* The ids' page comes after the columns'. */
static inline db_page *block_page(db_block *block, uint32_t number) {
    return number < block->table->archetype->column_count ? &block->pages[number]
                                                          : &block->identity;
}

/* The watchers of a page's column, a bit for each. In a side table it only tells whether there are
 * any. */
static inline uint64_t page_watchers(const db_page *page) {
    return page->block->table->watchers_of[page->column];
}

static inline const schema_component *page_component(const db_page *page) {
    return page->block->table->archetype->columns[page->column].component;
}

/* Notes in `changes` that commit `tsn` has written the page, or that it was written in place. The
 * caller holds the commit lock. */
static inline void page_note_written(const db_page *page, uint64_t tsn) {
    _Atomic uint64_t *written = &page->block->table->changes[page->column].written;
    const bool counts = page->is_single && !page->is_commit_only;
    atomic_store_explicit(written,
                          counts ? atomic_load_explicit(written, memory_order_relaxed) + 1 : tsn,
                          memory_order_relaxed);
}

/* Makes `image`, or null, the page's base, and returns the one before. The page's reference goes
 * with each. */
static inline page_image *page_swap_base(db_page *page, page_image *image) {
    page_image *before = atomic_load_explicit(&page->base, memory_order_relaxed);
    atomic_store_explicit(&page->base, image, memory_order_release);
    if (image != NULL) {
        atomic_store_explicit(&page->data, image->bytes, memory_order_release);
    }
    return before;
}

#endif
