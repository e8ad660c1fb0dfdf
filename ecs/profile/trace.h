/* The trace file. All numbers are little-endian.
 *
 *     trace_header
 *     a block with the schedule: for each system a trace_system and its successors, a u32 each
 *     a block for each tick: a trace_tick, a trace_row for each system, and then trace_spans
 *
 * A block is a trace_block and then its bytes. It is valid if its length and its checksum hold. A
 * block that the file's end cuts short ends the trace, and is no damage. */
#ifndef PAWL_ECS_PROFILE_TRACE_H
#define PAWL_ECS_PROFILE_TRACE_H

#include "ecs/run/runner.h"

#define TRACE_MAGIC "PAWL-TRC"

enum { TRACE_VERSION = 1, TRACE_MAX_BLOCK_BYTES = 16 << 20 };

typedef struct trace_header {
    char magic[8];
    uint32_t version;
    uint32_t system_count;
    uint32_t worker_count;
    uint32_t reserved;
} trace_header;

typedef struct trace_block {
    uint32_t bytes;
    uint32_t inverted_bytes; /* so that a damaged length cannot pass for the file's end */
    uint64_t checksum;       /* XXH3 of the bytes, seeded with XXH3 of the trace_header */
} trace_block;

typedef struct trace_system {
    char name[NAME_BYTES];
    char track[NAME_BYTES];
    char dag[NAME_BYTES];
    uint32_t track_number;
    uint32_t successor_count;
} trace_system;

typedef struct trace_tick {
    uint64_t tick;
    int64_t wall_ns;
    int64_t duration_ns;
    int64_t fence_start_ns;
    int64_t fence_ns;
    int64_t disk_wait_ns;
    uint64_t log_bytes;
    uint64_t load;
} trace_tick;

typedef struct trace_row {
    int64_t ready_ns;
    int64_t start_ns;
    int64_t end_ns;
    int64_t cpu_ns;
    uint64_t entities;
    uint32_t chunks;
    uint16_t workers;
    uint8_t skip;
    uint8_t status;
} trace_row;

typedef struct trace_span {
    int64_t start_ns;
    int64_t end_ns;
    uint32_t system;
    uint32_t worker;
} trace_span;

/* Writes a trace. The stepping thread only copies into a buffer; a thread of the trace's own
 * computes the checksums and writes. */
typedef struct trace_writer trace_writer;

/* Creates the file, and queues the schedule's block. After a failure, too, the caller closes
 * `*opened` unless it is null. */
pawl_status trace_open(const system_runner *runner, trace_writer **opened);

/* Writes what is waiting, and frees the writer. Returns the first failure to write those blocks
 * or earlier ones. */
pawl_status trace_close(trace_writer *closed);

/* Queues a tick's block. Returns false if the tick is left out: the file has reached its limit,
 * too much is waiting, a write has failed, or memory ran out. */
bool trace_add_tick(trace_writer *trace, const system_runner *runner,
                    const pawl_tick_profile *tick);

/* Does what pawl_trace_read does, through the given table of system calls. */
pawl_status trace_read(const os_table *os, const char *path, const pawl_trace_visitor *visitor);

#endif
