/* Entities with 64 bytes of components, too many to keep a copy of: the data of the memory and
 * large workloads. */
#ifndef PAWL_BENCH_CITIZENS_H
#define PAWL_BENCH_CITIZENS_H

#include "wallets.h"

/* `history` is computed from the number. It is never zero, because the store would leave zeroes
 * out. */
typedef struct Record {
    uint64_t number;
    uint64_t history[6];
} Record;

enum { CITIZEN_BYTES = sizeof(Wallet) + sizeof(Record) };
_Static_assert(CITIZEN_BYTES == 64, "as the workloads are described");

/* Creates venue->db and fills it, up to a checkpoint. `entities` may be null. */
void citizens_create_world(bench_venue *venue, uint32_t count, uint64_t page_budget_bytes,
                           pawl_entity *entities);

/* Reads both components, and verifies the record. */
void citizen_read(pawl_txn *txn, pawl_entity entity, uint32_t number);

/* The amount that a change of gold adds to a digest of the wallets. A lost trade shows in the
 * digest, though it would not in the total of the gold. */
uint64_t citizen_digest(change side);

/* Verifies every record in one query, and that the wallets have changed by this digest. */
void citizens_scan(pawl_db *db, uint32_t count, uint64_t traded_digest);

#endif
