/* The table that the engine runs on: a simulated disk and clock, no threads, and planned faults. */
#ifndef PAWL_TESTS_CRASH_MACHINE_H
#define PAWL_TESTS_CRASH_MACHINE_H

#include "disk.h"

#include <stdatomic.h>

typedef enum fault_kind {
    FAULT_NONE,
    FAULT_CRASH,    /* at a change to the disk; nothing happens after it */
    FAULT_IO,       /* EIO, from any file operation */
    FAULT_NO_SPACE, /* ENOSPC, from a change to the disk */
    FAULT_NO_MEMORY,
    FAULT_REAL /* the real files may fail at any moment, and nothing is injected */
} fault_kind;

typedef struct fault {
    fault_kind kind;
    uint64_t at;  /* counts the operations that it can strike, from 0 */
    bool lasting; /* also strikes all later ones */
    bool late;    /* a write or an LMDB commit takes effect, or some of it, and then fails */
} fault;

enum { MACHINE_DESCRIPTORS = 512 };

typedef struct machine {
    os_table os;
    disk drive;
    dice random;
    _Atomic int64_t now_ns;
    bool allows_direct_io;
    bool writes_short;
    bool uses_real_back_end; /* and not a plain write in its place */

    fault planned;
    _Atomic uint64_t operations; /* that the planned fault could have struck */
    bool is_paused;              /* nothing is counted or struck */
    atomic_bool has_struck;
    bool lost_a_write; /* a write of the log, a sync or an LMDB commit has failed */

    _Atomic int64_t allocations; /* outstanding, as are the descriptors */
    int64_t descriptors;
    bool is_direct[MACHINE_DESCRIPTORS];
    os_file written; /* the writer's file */
} machine;

void machine_open(machine *host, const file_path *parent, uint64_t seed);
void machine_close(machine *host);

/* For the next process that runs on it. */
void machine_plan(machine *host, fault planned);
bool machine_has_crashed(const machine *host);
/* The process is over, and must have given back all its memory and descriptors. */
void machine_check_leaks(const machine *host);

#endif
