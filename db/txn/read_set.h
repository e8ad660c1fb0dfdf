/* What a transaction has read, as far as it must know that later; reads.h says when. Like the write
 * set, it keeps its memory for the next transaction.
 *
 * 1. Noting a read never fails. When room or memory runs out, the set becomes incomplete instead,
 *    and then stands for the whole world.
 * 2. A rollback to a savepoint leaves it alone, since what was read may have decided what
 *    comes after. */
#ifndef PAWL_DB_TXN_READ_SET_H
#define PAWL_DB_TXN_READ_SET_H

#include "db/storage/storage.h"
#include "index/grid.h"
#include "os/base/hash_map.h"

enum { RECENT_READS = 16 };

/* An entity was looked for, found or not, and some of its columns were read. */
typedef struct entity_read {
    pawl_entity entity;
    uint64_t columns;
    db_table *side; /* if its row there was looked for; or null */

} entity_read;

/* A live value that must not have changed at the commit. Its bytes follow, padded to 8. */
typedef struct value_read {
    pawl_entity entity;
    db_page *page;
    uint32_t row;
    /* The transaction did not read it. It is a system's, whose side-transaction has overwritten the
     * value in place, and that matters only if the system writes it too. */
    bool is_undercut;
    size_t earlier; /* the offset of the entity's value before this one, + 1 */
} value_read;

/* Some bytes of a component, and whether it is enabled. */
typedef struct read_term {
    const schema_component *component;
    uint32_t offset;
    uint32_t size;
} read_term;

/* A search of an index or of a table's grid. Its terms follow, and then two entries of the index,
 * which are its bounds, or a searched_cells. */
typedef struct range_read {
    const db_index *index;             /* or null */
    const schema_archetype *archetype; /* the only one that counts, or null; a grid's own */
    uint64_t digest;                   /* with `has_digest` */
    uint32_t bytes;                    /* with all that follows */
    uint16_t term_count;
    bool has_digest; /* it depends on live values, which cannot be had again later */
} range_read;

typedef struct searched_cells {
    pawl_entity realm;
    grid_shape shape;
    cell_box box;
} searched_cells;

typedef struct read_set {
    bool is_kept;        /* entities, scans and ranges are noted; values are in any case */
    bool is_in_use;      /* it has more than `recent` */
    bool has_read_live;  /* a stored value that has no snapshots */
    bool has_read_later; /* such a value, after a commit that the snapshot lacks */
    bool is_incomplete;
    bool lacks_memory; /* which made it so */
    bool has_changed;  /* one value was read twice, and differed */
    bool is_behind;    /* it has failed to catch up */
    uint32_t recent_count;

    /* If not 0, it has read Commit-only values as of this later commit, at which all else that it
     * has read was the same. */
    uint64_t caught_up_to;
    entity_read recent[RECENT_READS]; /* not yet in `entities` */

    uint64_t limit_bytes;
    uint64_t in_place_writes; /* the storage's, when the set became incomplete */
    hash_map entities;        /* from an id to its columns */
    /* From a scan_key to the highest value that its member of column_changes may have. */
    hash_map scanned;
    byte_buffer values;
    hash_map last_values; /* from an id to the offset of its last value, + 1 */
    byte_buffer ranges;
    byte_buffer attached; /* entity_reads of side tables, perhaps with repeats */
} read_set;

/* The key for `written`, or else for `toggled`, of a column. */
static inline uint64_t scan_key(const db_table *table, uint32_t column, bool is_written) {
    return ((uint64_t)table->archetype->number + 1) << 8 | column << 1 | is_written;
}

static inline _Atomic uint64_t *scan_key_word(const db_storage *storage, uint64_t key) {
    column_changes *changes = &storage->tables[(key >> 8) - 1].changes[(key & 0xff) >> 1];
    return (key & 1) != 0 ? &changes->written : &changes->toggled;
}

static inline size_t value_read_bytes(const db_page *page) {
    return sizeof(value_read) + round_up(page->size, sizeof(uint64_t));
}

/* Moves `recent` to `entities`. */
void read_set_flush(read_set *set, const db_storage *storage);

/* Notes that a member of column_changes must not pass `highest`, unless it is noted already. */
void read_set_add_scanned(read_set *set, const db_storage *storage, uint64_t key, uint64_t highest);

/* Notes a value, whose `earlier` is ignored. */
void read_set_add_value(read_set *set, const db_storage *storage, value_read read,
                        const void *bytes);

void read_set_add_attached(read_set *set, const db_storage *storage, entity_read read);

/* Gives room for a range of so many bytes, or null if the set is incomplete. */
range_read *read_set_add_range(read_set *set, const db_storage *storage, size_t bytes);

/* Adds the values of `from`, which belongs to a slice of the same system. */
void read_set_adopt(read_set *set, const db_storage *storage, const read_set *from);

/* Forgets all but the values, when a parallel unit has ended. */
void read_set_forget_searches(read_set *set, const os_table *os);

/* The slow part of read_set_clear. */
void read_set_empty(read_set *set, const os_table *os);

static inline void read_set_clear(read_set *set, const os_table *os) {
    if (UNLIKELY(set->is_in_use)) {
        read_set_empty(set, os);
    }
    set->has_read_live = set->has_read_later = set->is_behind = false;
    set->recent_count = 0;
    set->caught_up_to = 0;
}

void read_set_release(read_set *set, const os_table *os);

#endif
