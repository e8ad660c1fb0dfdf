/* Seals. The log writes only sealed bytes, so a crash goes back to a seal. Besides the commits
 * before it, a seal carries the registers, the highest ids that were handed out, and the commands
 * that wait for the fence. Only what changed since the last seal is written.
 *
 * The caller of each function here holds the commit lock. */
#ifndef PAWL_DB_COMMIT_SEAL_H
#define PAWL_DB_COMMIT_SEAL_H

#include "db/storage/commands.h"
#include "db/storage/registers.h"
#include "db/txn/world.h"

typedef struct db_sealer {
    db_world *world;
    db_registers registers;
    byte_buffer commands;        /* committed, and waiting for the next fence */
    size_t logged_command_bytes; /* how many of those bytes are in the log */
    uint64_t logged_ticks;       /* how many ticks have their fence in the log */
} db_sealer;

/* Brings the registers up to date, and returns the most bytes that seal_put will write. */
size_t seal_prepare(db_sealer *sealer);

/* Writes the seal's records into space reserved in the log, and returns their end. */
uint8_t *seal_put(db_sealer *sealer, uint8_t *at);

/* Appends a seal on its own, and gives the point in the log to wait for. */
pawl_status seal_now(db_sealer *sealer, wal_urgency urgency, wal_point *point);

#endif
