#include "db/storage/registers.h"

pawl_status registers_open(db_registers *registers, const os_table *os, const os_mutex *lock) {
    registers->lock = lock;
    registers->values = memory_zeroed(os, REGISTER_COUNT * sizeof(uint64_t));
    return registers->values != NULL ? PAWL_OK : FAIL_MEMORY();
}

void registers_close(db_registers *registers, const os_table *os) {
    memory_release(os, registers->values);
}

void register_set(db_registers *registers, uint32_t number, uint64_t value) {
    ASSERT_LOCKED(registers->lock);
    ASSERT(number < REGISTER_COUNT);
    if (registers->values[number] != value) {
        registers->values[number] = value;
        registers->dirty_count += !bits_have(registers->dirty, number);
        bits_add(registers->dirty, number);
    }
}

uint8_t *registers_put_records(db_registers *registers, uint8_t *at) {
    ASSERT_LOCKED(registers->lock);
    for (uint32_t word = 0; registers->dirty_count > 0; word++) {
        ASSERT(word < PAWL_COUNT(registers->dirty));
        while (registers->dirty[word] != 0) {
            const uint32_t number = word * 64 + take_bit(&registers->dirty[word]);
            at = record_put(at, STREAM_REGISTERS, number, 1, sizeof(uint64_t),
                            &registers->values[number]);
            registers->dirty_count--;
        }
    }
    return at;
}
