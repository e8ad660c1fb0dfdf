#include "db/txn/merge.h"

#include <inttypes.h>

static pawl_status merge_row(staged_row *into, staged_row *from) {
    uint64_t both = staged_changed_columns(into) & staged_changed_columns(from);
    if (both != 0 || into->destroyed || into->spawned || from->destroyed || from->spawned) {
        return FAIL(
            PAWL_CONFLICT,
            "two parts of one parallel system changed component \"%s\" of entity %" PRIu64,
            into->table->archetype->columns[both != 0 ? take_bit(&both) : 0].component->name,
            into->entity.id);
    }
    into->guarded |= from->guarded;
    into->is_foreign |= from->is_foreign;
    into->written |= from->written;
    into->enabled |= from->enabled;
    into->disabled |= from->disabled;
    staged_column **end = &from->columns;
    while (*end != NULL) {
        end = &(*end)->next;
    }
    *end = into->columns;
    into->columns = from->columns;
    return PAWL_OK;
}

pawl_status txn_adopt_rows(pawl_txn *txn, const pawl_txn *from, const byte_buffer *aside) {
    ASSERT(txn->snapshot == from->snapshot);
    staged_row *const *rows = (staged_row *const *)aside->data;
    const size_t count = aside->size / sizeof(staged_row *);
    write_set *set = &txn->writes;
    txn->has_attached |= from->has_attached;
    PAWL_TRY(write_set_charge(set, from->writes.chunk_bytes));
    PAWL_TRY(MEMORY_RESERVE(set->os, set->rows, set->capacity, set->count + count));
    for (size_t i = 0; i < count; i++) {
        txn->has_changes |= staged_changed_columns(rows[i]) != 0 || rows[i]->destroyed;
        txn->has_guards |= rows[i]->guarded;

        staged_row *same = write_set_find_in(set, rows[i]->table, rows[i]->entity);
        if (same != NULL) {
            PAWL_TRY(merge_row(same, rows[i]));
        } else {
            write_set_push(set, rows[i]);
        }
    }
    return PAWL_OK;
}

pawl_status txn_set_rows_aside(pawl_txn *txn, byte_buffer *aside) {
    const pawl_status status = buffer_append(txn->world->os, aside, (const void *)txn->writes.rows,
                                             txn->writes.count * sizeof(staged_row *));
    txn_forget_rows(txn);
    return status;
}
