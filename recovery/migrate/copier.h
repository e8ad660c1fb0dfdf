#ifndef PAWL_RECOVERY_MIGRATE_COPIER_H
#define PAWL_RECOVERY_MIGRATE_COPIER_H

/* What the parts of copy_world share. */

#include "db/storage/geometry.h"
#include "os/base/hash_map.h"
#include "recovery/migrate/draft.h"
#include "recovery/migrate/rules.h"

typedef struct copier {
    world_source *source;
    migration *plan;
    draft *into;           /* null in a rehearsal */
    bool has_draft_failed; /* so the source is not to blame */
    rule_check rules;
    byte_buffer stored; /* a page, the commands, or a part of the agenda */
    byte_buffer declared;
    /* For each column of the table being copied that was attached: from an id to twice its slot in
     * the side table, plus 2, plus 1 if it is enabled. */
    hash_map side_slots[PAWL_MAX_ARCHETYPE_COMPONENTS];
    /* These describe the block that is being copied. */
    pawl_entity ids[BLOCK_ROWS];
    uint64_t enabled[BLOCK_ROWS]; /* declared columns */
} copier;

/* Returns the status of a write to the draft. */
static inline pawl_status copier_note_write(copier *copying, pawl_status status) {
    copying->has_draft_failed = status != PAWL_OK;
    return status;
}

/* Writes to the draft, if there is one. */
static inline pawl_status copier_put(copier *copying, uint32_t stream, uint64_t offset,
                                     const void *bytes, size_t size) {
    return copying->into != NULL
               ? copier_note_write(copying, draft_put(copying->into, stream, offset, bytes, size))
               : PAWL_OK;
}

/* Reads a stored block's ids and its stored columns' enabled bits into the copier. */
pawl_status copier_read_identity(copier *copying, const schema_archetype *stored, uint32_t number);

/* Makes room for a page of a declared component, and for one of the stored component before it. */
pawl_status copier_reserve_pages(copier *copying, const schema_component *component);

/* Gives an entity's stored value of a declared component pointers to its contents. `from` is in the
 * copier's page, or null. */
pawl_status copier_fetch_contents(copier *copying, const schema_component *component,
                                  pawl_entity entity, uint8_t *from);

/* Converts a value whose contents were fetched, and writes those. */
pawl_status copier_convert(copier *copying, const schema_archetype *archetype, uint32_t column,
                           const draft_row *row, uint8_t *from, uint8_t *to);

/* Write the rows of a side table that is new, and of an archetype that was no singleton's. */
pawl_status copy_new_side_table(copier *copying, const schema_archetype *side);
pawl_status copy_new_singleton(copier *copying, const schema_archetype *archetype);

/* Writes all rows of a declared archetype or side table. */
pawl_status copy_table(copier *copying, const schema_archetype *archetype, progress *meter);

/* Refuses the migration if an attached component that archetypes take over would be lost. */
pawl_status copy_check_carriers(copier *copying);

#endif
