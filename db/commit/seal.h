/* Seals. The log writes only sealed bytes, so a crash goes back to a seal. Besides the commits
 * before it, a seal carries the in-place writes, the registers, the highest ids that were handed
 * out, the commands that wait for the fence, and the agenda. Only what changed since the last seal
 * is written.
 *
 * A seal waits for no system. Whatever a system has not committed is in none of those.
 *
 * The caller of each function here holds the commit lock. */
#ifndef PAWL_DB_COMMIT_SEAL_H
#define PAWL_DB_COMMIT_SEAL_H

#include "db/storage/agenda.h"
#include "db/storage/command_index.h"
#include "db/storage/registers.h"
#include "db/txn/world.h"

typedef enum tick_phase {
    BETWEEN_TICKS,
    IN_TICK, /* a runtime has begun a tick, and not fenced it */
    CUT_TICK /* a crash cut a tick short, and no runtime has gone on with it yet */
} tick_phase;

typedef struct db_sealer {
    db_world *world;
    db_registers registers;
    byte_buffer commands;        /* committed, and waiting for the next fence */
    command_index queued;        /* of `commands` */
    atomic_bool has_no_claims;   /* nothing has been claimed since a fence emptied `commands` */
    size_t logged_command_bytes; /* how many of those bytes are in the log */
    uint64_t logged_ticks;       /* how many ticks were complete at the last seal */
    db_agenda agenda;
    size_t journal_room; /* what seal_prepare has counted for the agenda */

    tick_phase phase;
    int64_t delta_ns; /* of the tick that is running, as is the next */
    int64_t wall_ns;
    bool has_news;         /* more than clocks has changed since the last logged fence */
    uint64_t in_place_end; /* a position in the log that is in the last seal with in-place writes */
    uint64_t outside_tsn;  /* the last commit by an application or a side-transaction */
} db_sealer;

/* Brings `queued` up to date. */
static inline pawl_status sealer_index_commands(db_sealer *sealer) {
    return command_index_update(&sealer->queued, sealer->world->os, &sealer->world->schema,
                                &sealer->commands);
}

/* Brings the registers up to date, and returns the most bytes that seal_put will write. */
size_t seal_prepare(db_sealer *sealer);

/* Writes the seal's records into space reserved in the log, and returns their end. */
uint8_t *seal_put(db_sealer *sealer, uint8_t *at);

/* Writes only the in-place writes, for a caller that must put other records after those. */
uint8_t *seal_put_dirty(db_sealer *sealer, uint8_t *at);

/* Appends `size` reserved bytes that end in a seal, and returns the point in the log
 * to wait for. */
wal_point seal_append(const db_sealer *sealer, size_t size, uint64_t tsn, wal_urgency urgency);

/* Appends a seal on its own, unless nothing lacks one, and gives the point in the log
 * to wait for. */
pawl_status seal_now(db_sealer *sealer, wal_urgency urgency, wal_point *point);

#endif
