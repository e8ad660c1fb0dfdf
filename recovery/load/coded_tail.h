/* The coded records of the log's tail. They stay coded until they are read, so memory follows the
 * size of the log, and not what that decodes to. A read decodes one chain from its start, with the
 * unit in the processor's cache throughout.
 *
 * 1. `versions` has an entry for each coded record, in the log's order.
 * 2. A version is hidden once a later one of its unit is at least as long. A unit never shrinks
 *    within a chain, so a version that is not hidden is the last of its chain.
 *
 * Each function's `records` are the bytes of the tail. A zeroed one whose `os` is set is empty. */
#ifndef PAWL_RECOVERY_LOAD_CODED_TAIL_H
#define PAWL_RECOVERY_LOAD_CODED_TAIL_H

#include "recovery/store/replay.h"

/* Versions refer to each other by their index plus one, and 0 stands for none. */
typedef struct coded_version {
    uint64_t record; /* where it starts in the tail; first, for word_search */
    uint32_t first;  /* of its chain */
    uint32_t next;   /* in its chain */
    uint32_t under;  /* the unit's latest earlier version that was not hidden by this one */
    uint16_t words;
    bool is_hidden;
} coded_version;

typedef struct coded_tail {
    const os_table *os;
    coded_version *versions;
    size_t version_count;
    size_t version_capacity;
    struct unit_cache *cache; /* null until something is decoded */

    /* These serve only while records are added. */
    struct coded_unit *units;
    size_t unit_count;
    size_t unit_capacity;
    hash_map by_unit; /* to a unit's index plus one */
    uint64_t restarts;
    uint64_t open_bytes; /* the size of the open chains' units */
} coded_tail;

/* Adds a checked coded record, which starts `at` bytes into the tail. Returns PAWL_CORRUPT if it
 * continues no chain, or takes the open ones past MAX_CHAIN_BYTES. */
pawl_status coded_tail_add(coded_tail *coded, const record *added, uint64_t at);

/* Ends every chain, for a MARK_RESTART. */
void coded_tail_restart(coded_tail *coded);

/* Ends the adding. It decodes the chains that no read will need, so that a malformed record in one
 * gives PAWL_CORRUPT now, and does not stop a checkpoint later. */
pawl_status coded_tail_finish(coded_tail *coded, const uint8_t *records);

/* Gives the decoded bytes of the record at `at`, which is not hidden. They are valid until the next
 * call. A malformed record in its chain gives PAWL_CORRUPT. */
pawl_status coded_tail_read(coded_tail *coded, const uint8_t *records, uint64_t at,
                            const uint8_t **bytes);

void coded_tail_release(coded_tail *coded);

#endif
