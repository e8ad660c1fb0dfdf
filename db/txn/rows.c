#include "db/txn/rows.h"

#include <inttypes.h>

OUT_OF_LINE void row_describe_missing(pawl_entity entity) {
    if (entity.id == 0) {
        error_set("the entity is null");
    } else {
        error_set("entity %" PRIu64 " is not alive in this snapshot", entity.id);
    }
}
