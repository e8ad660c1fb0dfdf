/* Sorts a table's rows by realm and cell, a few at each fence, so that neighbours make long runs.
 *
 * It looks the table over until more than an eighth of the rows lie out of order. Then it drives a
 * gap through it: each fence fills the gap's start with the next rows of the grid, and clears as
 * many slots after its end into the holes that those left. So the table stays dense, and a row
 * moves twice. How far it has come is stored, because that decides which slots rows get. */
#ifndef PAWL_DB_TICK_REORDER_H
#define PAWL_DB_TICK_REORDER_H

#include "db/tick/moves.h"

typedef struct reordering {
    uint32_t slot;    /* the next to look at, or the gap's start */
    uint32_t gap_end; /* 0 while it only looks */
    union {
        grid_cell cell; /* this, the realm and the id are the next entry of the grid */
        /* While it only looks: the rows seen so far that belong before the row before them. */
        struct {
            uint32_t unused;
            uint32_t disorder;
        };
    };
    uint64_t realm;
    uint64_t id;
} reordering;

_Static_assert(sizeof(reordering) == REORDERING_WORDS * sizeof(uint64_t), "it fills its registers");

static inline reordering reordering_of(const db_registers *registers, const db_table *table) {
    reordering state;
    memcpy(&state,
           &registers->values[REGISTER_REORDERINGS + REORDERING_WORDS * table->archetype->number],
           sizeof state);
    return state;
}

/* Prepares one fence's moves, and advances `state`. */
pawl_status reorder_rows(mover *moving, db_table *table, reordering *state);

#endif
