#include "db/mvcc/visibility.h"

OUT_OF_LINE bool row_resolve_before_move(row_ref *ref, uint64_t snapshot) {
    for (const row_version *later = version_newest(&ref->block->identity, ref->row);
         later != NULL && later->tsn > snapshot; later = version_older(later)) {
        const row_state *state = version_state(later);
        if (state->moved && state->live) {
            ref->block = table_block(ref->table, state->other_slot / BLOCK_ROWS);
            ref->row = state->other_slot % BLOCK_ROWS;
            /* The entity may have died, and another taken its slot, since the map was asked. */
            return row_resolve(ref, snapshot) &&
                   block_ids(ref->block)[ref->row].id == ref->entity.id;
        }
    }
    return false;
}

uint64_t cluster_alive_rows(const db_block *block, uint32_t cluster, uint64_t snapshot) {
    uint64_t decided = 0;
    uint64_t alive = 0;
    for (uint64_t rows = versioned_rows(&block->identity, cluster); rows != 0;) {
        const uint32_t row = cluster * CLUSTER_ROWS + take_bit(&rows);
        const row_version *state = version_visible(&block->identity, row, snapshot);
        decided |= state != NULL ? bit(row) : 0;
        alive |= state != NULL && version_state(state)->live ? bit(row) : 0;
    }
    return alive | (page_enabled_word(&block->identity, cluster) & ~decided);
}
