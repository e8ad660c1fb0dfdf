/* A reference to a row. It is valid until the transaction that found it ends. */
#ifndef PAWL_DB_MVCC_ROW_REF_H
#define PAWL_DB_MVCC_ROW_REF_H

#include <pawl/base.h>

typedef struct row_ref {
    pawl_entity entity;
    struct db_table *table;
    struct db_block *block;        /* null for the transaction's own spawn */
    struct staged_row *staged;     /* what the transaction has staged for it, or null */
    const struct row_state *state; /* null if the pages' bits are right for the snapshot */
    uint32_t row;
} row_ref;

#endif
