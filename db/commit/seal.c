#include "db/commit/seal.h"

#include "db/tick/commands.h"

void register_set(pawl_db *db, uint32_t number, uint64_t value) {
    db_registers *registers = &db->registers;
    if (registers->values[number] != value) {
        registers->values[number] = value;
        registers->dirty_count += !bits_have(registers->dirty, number);
        bits_add(registers->dirty, number);
    }
}

void registers_keep_marks(pawl_db *db, const uint64_t *keys, size_t count) {
    for (uint32_t at = REGISTER_SYSTEM_CLOCKS; at < REGISTER_TIMES; at += 2) {
        bool is_kept = db->registers.values[at] == 0;
        for (size_t i = 0; i < count && !is_kept; i++) {
            is_kept = keys[i] == db->registers.values[at];
        }
        register_set(db, at, is_kept ? db->registers.values[at] : 0);
    }
}

uint32_t register_for_mark(pawl_db *db, uint64_t key, uint64_t initial) {
    uint32_t unused = REGISTER_SYSTEM_CLOCKS;
    for (uint32_t at = REGISTER_TIMES - 2; at >= REGISTER_SYSTEM_CLOCKS; at -= 2) {
        if (db->registers.values[at] == key) {
            return at + 1;
        }
        unused = db->registers.values[at] == 0 ? at : unused;
    }
    register_set(db, unused, key);
    register_set(db, unused + 1, initial);
    return unused + 1;
}

size_t seal_prepare(pawl_db *db) {
    if (UNLIKELY(atomic_load(&db->sequences_changed))) {
        atomic_store(&db->sequences_changed, false);
        for (uint32_t i = 0; i < db->schema.archetype_count * LANE_COUNT; i++) {
            register_set(db, REGISTER_SEQUENCES + i,
                         atomic_load(&db->tables[i / LANE_COUNT].last_sequence[i % LANE_COUNT]));
        }
    }
    register_set(db, REGISTER_COMMAND_BYTES, db->commands.size);
    return db->registers.dirty_count * (sizeof(record_header) + sizeof(uint64_t)) +
           commands_record_bound(db->commands.size - db->logged_command_bytes);
}

uint8_t *seal_put(pawl_db *db, uint8_t *at) {
    db_registers *registers = &db->registers;
    for (uint32_t word = 0; registers->dirty_count > 0; word++) {
        while (registers->dirty[word] != 0) {
            const uint32_t number = word * 64 + take_bit(&registers->dirty[word]);
            at = record_put(at, STREAM_REGISTERS, number, 1, sizeof(uint64_t),
                            &registers->values[number]);
            registers->dirty_count--;
        }
    }
    if (UNLIKELY(db->logged_command_bytes < db->commands.size)) {
        at = commands_put_records(db, at);
        db->logged_command_bytes = db->commands.size;
    }
    return at;
}

pawl_status seal_now(pawl_db *db, wal_urgency urgency, wal_point *point) {
    uint8_t *space = NULL;
    PAWL_TRY(wal_reserve(db->log, seal_prepare(db), true, &space));
    const uint8_t *end = seal_put(db, space);
    *point = wal_append(db->log, (size_t)(end - space), atomic_load(&db->tsn), db->logged_ticks,
                        urgency);
    return PAWL_OK;
}

pawl_status pawl_db_flush(pawl_db *db) {
    REQUIRE(db);
    PAWL_TRY(db_check_writable(db));
    wal_point point;
    db_lock(db);
    const pawl_status status = seal_now(db, WAL_LAZY, &point);
    db_unlock(db);
    return status != PAWL_OK ? status : wal_wait(db->log, point, NO_DEADLINE);
}
