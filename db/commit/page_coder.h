/* Turns the drafts that commits attach to the log into records, on the thread that writes the log.
 *
 * A page is taken a unit at a time. A unit in which little has changed becomes a record of the
 * parts that differ. Any other is coded whole, against the versions of it that were
 * coded before. */
#ifndef PAWL_DB_COMMIT_PAGE_CODER_H
#define PAWL_DB_COMMIT_PAGE_CODER_H

#include "db/storage/draft.h"
#include "wal/chains.h"

typedef struct page_coder {
    chain_set chains;
    uint64_t chain_limit_bytes;
    uint64_t work; /* since the last restart point */
    /* Allocated before the first draft is attached, so that coding cannot fail. */
    struct coder_memory *memory;
    record_header restart_mark;
    _Atomic uint64_t chain_bytes; /* the chains' memory after the last span, for any thread */
} page_coder;

/* Under a page budget, the chains take a share of that at most. */
void page_coder_open(page_coder *coder, const os_table *os, uint64_t page_budget_bytes);
void page_coder_close(page_coder *coder);

/* Call it before a draft is attached. The caller holds the commit lock. */
pawl_status page_coder_prepare(page_coder *coder);

/* The weight of a draft as an attachment. */
uint64_t page_coder_weight(const page_draft *draft);

wal_coder page_coder_for_log(page_coder *coder);

#endif
