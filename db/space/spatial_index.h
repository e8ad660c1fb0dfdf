/* Where the rows of an archetype with a position are: for each its realm and cell, and a grid from
 * those to its id. All of it is built at open, and changes under the database's mutex.
 *
 * 1. A row's place follows from its latest values, enabled or not. A link that names no realm
 * counts as null.
 * 2. The grid has an entry for that place for as long as any snapshot sees the row. With a
 * Versioned position it also keeps those of earlier values that some snapshot sees.
 * 3. A cluster's outline covers all its rows, and perhaps some that have died. */
#ifndef PAWL_DB_SPACE_SPATIAL_INDEX_H
#define PAWL_DB_SPACE_SPATIAL_INDEX_H

#include "db/txn/txn.h"

#define MIXED_REALMS UINT32_MAX

typedef struct location {
    uint32_t realm; /* its number */
    uint32_t cell;
} location;

typedef struct block_locations {
    _Atomic uint64_t awake[BLOCK_CLUSTERS];          /* the rows of realms that have a stride */
    _Atomic uint32_t outline_realms[BLOCK_CLUSTERS]; /* or MIXED_REALMS, and then there is no box */
    _Atomic uint64_t outline_boxes[BLOCK_CLUSTERS];
    uint16_t realms[BLOCK_ROWS];
    uint32_t cells[BLOCK_ROWS];
} block_locations;

static inline location location_of(const db_block *block, uint32_t row) {
    return (location){block->locations->realms[row], block->locations->cells[row]};
}

static inline cell_box outline_box(const db_block *block, uint32_t cluster) {
    const uint64_t word =
        atomic_load_explicit(&block->locations->outline_boxes[cluster], memory_order_relaxed);
    return (cell_box){(uint32_t)word, (uint32_t)(word >> 32)};
}

static inline uint32_t outline_realm(const db_block *block, uint32_t cluster) {
    return atomic_load_explicit(&block->locations->outline_realms[cluster], memory_order_relaxed);
}

static inline void location_entry(const pawl_db *db, location at, pawl_entity entity,
                                  uint64_t *entry) {
    entry[0] = realm_at(db->realms, at.realm)->entity.id;
    entry[1] = at.cell;
    entry[2] = entity.id;
}

/* From the values of their components. A flat position's z is 0. */
void position_read(const space_layout *layout, const uint8_t *value, double *point);
pawl_entity realm_link_read(const space_layout *layout, const uint8_t *value);
location location_at(const pawl_db *db, const space_layout *layout, pawl_entity realm,
                     const uint8_t *position);

/* Sets a row's place, but not its entry. */
void spatial_set_location(const pawl_db *db, db_block *block, uint32_t row, location at);

/* Rows of a block: `count` adjacent ones from `first` on, or else those `listed`. */
typedef struct row_selection {
    db_block *block;
    uint32_t first;
    uint32_t count;
    const uint16_t *listed; /* all of one realm */
} row_selection;

static inline uint32_t selected_row(const row_selection *rows, uint32_t number) {
    return rows->listed != NULL ? rows->listed[number] : rows->first + number;
}

/* Brings rows up to date whose positions have been written in place, and are now `values`. If
 * memory runs out, searches do without the table's grid from then on. */
pawl_status spatial_follow_writes(pawl_db *db, row_selection rows, const uint8_t *values,
                                  bool is_locked);

/* For a death that every snapshot sees. */
void spatial_forget_row(pawl_db *db, db_block *block, uint32_t row);

/* Sets the rows of a realm awake or not, as its stride now says. */
void spatial_wake_realm(const pawl_db *db, const realm_entry *changed);

/* Whether the transaction sees a realm that can take an entity at this position, which may be null.
 */
pawl_status realm_check_entering(pawl_txn *txn, const schema_archetype *archetype,
                                 pawl_entity realm, const uint8_t *position);

/* The units of a parallel query read places without the mutex, so none may change them on the side.
 */
pawl_status txn_check_may_relocate(const pawl_txn *txn, const schema_archetype *archetype);

/* The realm's value as the transaction sees it. False if it sees no such realm. */
bool realm_read(pawl_txn *txn, pawl_entity realm, pawl_realm *value);

#endif
