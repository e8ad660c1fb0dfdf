#include "db/commit/seal.h"

size_t seal_prepare(db_sealer *sealer) {
    ASSERT_LOCKED(&sealer->world->lock);
    db_storage *storage = &sealer->world->storage;
    if (UNLIKELY(atomic_load(&storage->sequences_changed))) {
        atomic_store(&storage->sequences_changed, false);
        for (uint32_t i = 0; i < storage->schema->archetype_count * LANE_COUNT; i++) {
            register_set(
                &sealer->registers, REGISTER_SEQUENCES + i,
                atomic_load(&storage->tables[i / LANE_COUNT].last_sequence[i % LANE_COUNT]));
        }
    }
    ASSERT(sealer->logged_command_bytes <= sealer->commands.size);
    register_set(&sealer->registers, REGISTER_COMMAND_BYTES, sealer->commands.size);
    return registers_record_bytes(&sealer->registers) +
           commands_record_bound(sealer->commands.size - sealer->logged_command_bytes);
}

uint8_t *seal_put(db_sealer *sealer, uint8_t *at) {
    ASSERT(sealer->registers.values[REGISTER_COMMAND_BYTES] == sealer->commands.size);
    at = registers_put_records(&sealer->registers, at);
    if (UNLIKELY(sealer->logged_command_bytes < sealer->commands.size)) {
        at = commands_put_records(&sealer->world->schema, &sealer->commands,
                                  sealer->logged_command_bytes, at);
        sealer->logged_command_bytes = sealer->commands.size;
    }
    return at;
}

pawl_status seal_now(db_sealer *sealer, wal_urgency urgency, wal_point *point) {
    db_world *world = sealer->world;
    uint8_t *space = NULL;
    PAWL_TRY(wal_reserve(world->log, seal_prepare(sealer), true, &space));
    const uint8_t *end = seal_put(sealer, space);
    *point = wal_append(world->log, (size_t)(end - space), atomic_load(&world->mvcc.tsn),
                        sealer->logged_ticks, urgency);
    return PAWL_OK;
}
