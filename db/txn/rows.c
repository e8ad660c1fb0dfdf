#include "db/txn/rows.h"

#include <inttypes.h>

OUT_OF_LINE void row_describe_missing(pawl_entity entity) {
    if (entity.id == 0) {
        error_set("the entity is null");
    } else {
        error_set("entity %" PRIu64 " is not alive in this snapshot", entity.id);
    }
}

OUT_OF_LINE pawl_status row_observe(pawl_txn *txn, row_ref *ref, uint32_t column, staged_kind kind,
                                    const void *value) {
    PAWL_TRY(row_stage(txn, ref));
    txn->has_observed = true;
    return staged_column_of(ref->staged, column, kind) != NULL
               ? PAWL_OK
               : staged_add_column(&txn->writes, ref->staged, column, kind, value);
}
