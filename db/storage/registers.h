/* The registers: the world's numbers that belong to no entity, such as its clocks. records.h lists
 * them. They change under the commit lock, and a seal logs those that have changed. */
#ifndef PAWL_DB_STORAGE_REGISTERS_H
#define PAWL_DB_STORAGE_REGISTERS_H

#include "db/storage/records.h"
#include "os/thread.h"

typedef struct db_registers {
    const os_mutex *lock;
    uint64_t *values;
    uint64_t dirty[(REGISTER_COUNT + 63) / 64]; /* a bit for each that is not in the log yet */
    uint32_t dirty_count;
} db_registers;

/* On failure, too, the caller closes them. */
pawl_status registers_open(db_registers *registers, const os_table *os, const os_mutex *lock);
void registers_close(db_registers *registers, const os_table *os);

/* Sets a register, which becomes dirty if its value changes. The caller holds the commit lock. */
void register_set(db_registers *registers, uint32_t number, uint64_t value);

/* The bytes that registers_put_records will write. */
static inline size_t registers_record_bytes(const db_registers *registers) {
    return registers->dirty_count * (sizeof(record_header) + sizeof(uint64_t));
}

/* Writes a record for each dirty register, which makes it clean, and returns the records' end. */
uint8_t *registers_put_records(db_registers *registers, uint8_t *at);

#endif
