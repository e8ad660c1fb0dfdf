#include "citizens.h"

#include "world.h"

#include <stdlib.h>
#include <string.h>

static Record record_of(uint64_t number) {
    Record made = {.number = number};
    const uint64_t bits = scramble(number);
    for (size_t i = 0; i < PAWL_COUNT(made.history); i++) {
        made.history[i] = bits * (2 * i + 1) | 1;
    }
    return made;
}

static void verify_record(const Record *found, uint64_t number) {
    const Record expected = record_of(number);
    if (memcmp(found, &expected, sizeof expected) != 0) {
        fail("wrong result: the record of citizen %llu", (unsigned long long)number);
    }
}

void citizens_create_world(bench_venue *venue, uint32_t count, uint64_t page_budget_bytes,
                           pawl_entity *entities) {
    static const pawl_field fields[] = {PAWL_FIELD(Record, number), PAWL_FIELD(Record, history)};
    const pawl_component components[] = {wallet_component,
                                         PAWL_COMPONENT(Record, PAWL_VERSIONED, fields)};
    world_create_with(venue, (pawl_options){.components = components,
                                            .component_count = PAWL_COUNT(components),
                                            .page_budget_bytes = page_budget_bytes});
    Wallet *wallets = allocate(LOAD_BATCH, sizeof *wallets);
    Record *records = allocate(LOAD_BATCH, sizeof *records);
    const pawl_initial values[] = {PAWL_INITIAL(Wallet, wallets), PAWL_INITIAL(Record, records)};
    for (uint32_t first = 0; first < count; first += LOAD_BATCH) {
        const uint32_t size = count - first < LOAD_BATCH ? count - first : LOAD_BATCH;
        for (uint32_t i = 0; i < size; i++) {
            wallets[i].gold = wallet_gold(first + i);
            records[i] = record_of(first + i);
        }
        world_spawn(venue->db, WORLD_ARCHETYPE, values, PAWL_COUNT(values), size,
                    entities != NULL ? entities + first : NULL);
    }
    free(wallets);
    free(records);
    check_pawl(pawl_db_checkpoint(venue->db));
}

void citizen_read(pawl_txn *txn, pawl_entity entity, uint32_t number) {
    Wallet wallet;
    Record record;
    check_pawl(PAWL_READ(txn, entity, Wallet, &wallet));
    check_pawl(PAWL_READ(txn, entity, Record, &record));
    verify_record(&record, number);
}

uint64_t citizen_digest(change side) {
    return (uint64_t)side.gold * (scramble(side.wallet) | 1);
}

void citizens_scan(pawl_db *db, uint32_t count, uint64_t traded_digest) {
    uint64_t seen = 0;
    uint64_t surplus = 0; /* the sum of the numbers minus 0 + 1 + 2 ...: 0 if each comes once */
    uint64_t digest = 0;
    pawl_txn *txn = world_begin_reading(db);
    pawl_cursor *cursor = NULL;
    check_pawl(pawl_cursor_open(txn, &(pawl_query){.reads = "Wallet Record"}, &cursor));
    for (pawl_run *run; (run = pawl_cursor_next(cursor)) != NULL;) {
        const Wallet *wallets = PAWL_COLUMN(run, Wallet);
        const Record *records = PAWL_COLUMN(run, Record);
        for (uint32_t i = 0; i < run->count; i++) {
            const uint64_t number = records[i].number;
            verify_record(&records[i], number);
            surplus += scramble(number) - scramble(seen++);
            digest +=
                citizen_digest((change){number, wallets[i].gold - wallet_gold((uint32_t)number)});
        }
    }
    check_pawl(pawl_cursor_close(cursor));
    check_pawl(pawl_txn_rollback(txn));
    verify_equal("the count of citizens", (int64_t)seen, count);
    verify_equal("the digest of their numbers", (int64_t)surplus, 0);
    verify_equal("the digest of their gold", (int64_t)digest, (int64_t)traded_digest);
}
