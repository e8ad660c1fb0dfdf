/* A transaction: a snapshot, and a write set of what it has staged over that snapshot.
 *
 * 1. One thread at a time uses a transaction: the one in `thread`.
 * 2. Nothing that it stages is visible to others before its commit.
 * 3. Its memory belongs to its snapshot_entry, and serves the entry's next transaction too. */
#ifndef PAWL_DB_TXN_TXN_H
#define PAWL_DB_TXN_TXN_H

#include "db/access/grant.h"
#include "db/mvcc/row_ref.h"
#include "db/storage/draft.h"
#include "db/txn/options.h"
#include "db/txn/read_set.h"
#include "db/txn/undo.h"
#include "db/txn/world.h"
#include "db/txn/write_set.h"

#include <pawl/query.h>

typedef enum txn_role {
    TXN_APPLICATION, /* has no grant, and so waits for the systems that it collides with */
    TXN_SIDE,        /* begun by a system, which ends it; it shares the system's grant */
    TXN_SYSTEM,      /* a system's own: the runtime ends it, and its commit is no seal */
    TXN_ENGINE       /* the same for the fence, the hub and the state hash, with no size limit */
} txn_role;

/* The rows that the transaction has spawned or moved, by location; see own_grid.h. */
typedef struct own_grid {
    bool is_mapped;
    hash_map tables; /* from the number + 1 of each that has rows here to its live_stamp */
    split_tree tree; /* zeroed until it has a row */
} own_grid;

/* Which rows a transaction writes through drafts; see drafts.h. */
typedef enum draft_scope {
    DRAFTS_NONE,
    DRAFTS_ALL, /* a system that runs on one thread, and every system as it commits */
    DRAFTS_UNIT /* a unit of a parallel query: only its own */
} draft_scope;

enum { NAME_CACHE_SIZE = 16 };

struct pawl_txn {
    _Atomic uintptr_t thread; /* 0 once it has ended */
    db_world *world;
    snapshot_entry *entry;
    uint64_t snapshot;
    const access_grant *grant; /* null for an application's */
    txn_role role;
    pawl_durability durability;
    bool in_place; /* the discipline is TickFence, which a system's own never has */
    bool read_only;
    bool is_serializable; /* its commit checks all that it has read */

    bool in_predicate; /* a query's predicate is running, and must not write */
    bool has_changes;
    bool has_guards;

    bool lost_a_page;    /* a page could not be read back, so every call returns `failure` */
    bool is_calling_out; /* a predicate or a retry's body is running, and must not end it */
    uint64_t changes;    /* counts everything that could change what a cursor sees */
    write_set writes;
    read_set reads;
    undo_log undo;

    draft_scope draft_scope;
    bool sees_drafts;   /* it may have one, or share one */
    row_ref last_found; /* in the snapshot: a row is usually read and then written */

    /* The staged rows whose indexed values changed, in order and with repeats. */
    staged_row **touched;
    size_t touched_count;
    size_t touched_capacity;
    struct index_overlay *overlays; /* by index; null until one is needed */
    own_grid own_grid;
    uint64_t page_epoch;             /* grows when it may see some page in other memory */
    byte_buffer loans;               /* see loans.h */
    size_t loans_taken;              /* the bytes of those that searches know of */
    struct pawl_accessor *accessors; /* those that are open */
    struct pawl_accessor *spare_accessors;

    /* It has attached, detached, enabled or disabled an attachable component, even if that was
     * undone. */
    bool has_attached;

    /* See contents.h. */
    bool uses_contents;
    struct staged_contents *contents; /* the newest first */
    hash_map borrowed;                /* the blobs to which it holds a reference */
    byte_buffer read_back;

    /* db/query keeps these two lists. */
    pawl_cursor *cursors; /* the open ones */
    pawl_cursor *spare_cursors;

    /* For a side-transaction: its system's own transaction, and its links in the system's list. */
    pawl_txn *parent;
    pawl_txn **sibling_link;
    pawl_txn *next_sibling;

    /* A system's own. */
    page_draft *drafts; /* those that it opened or adopted */
    const db_block
        *unit_block; /* under DRAFTS_UNIT, this and the next say which rows are its own */
    uint32_t unit_clusters;
    bool was_overtaken;      /* something may have been committed to its pages since its snapshot */
    bool has_indexed_drafts; /* it has written to a draft of a page that is indexed */
    page_image *kept_images; /* see image_keeper */
    struct turn_record *turn;       /* for its side-transactions to leave word in; or null */
    const txn_companion *companion; /* or null */
    void *companion_user;

    page_holder holder;

    /* Recent components, by the address of the caller's string, and checked against its text. */
    const schema_component *named[NAME_CACHE_SIZE];
    const db_index *last_index; /* that pawl_txn_find was given */
    saved_error failure;        /* after which it must not commit, such as a write that was lost */
};

/* Begins a transaction at the last commit, on the calling thread. Takes no lock. */
pawl_status txn_begin(db_world *world, txn_role role, const access_grant *grant,
                      const pawl_txn_options *options, pawl_txn **txn);

/* Adds a side-transaction to its system's list, which it leaves when it ends. */
void txn_enlist(pawl_txn *txn, pawl_txn *parent, pawl_txn **list);

/* Empties the write set, and goes on with the same snapshot. The staged rows stay in memory until
 * the transaction ends, so that another can adopt them. */
void txn_forget_rows(pawl_txn *txn);

/* Drops what is staged, and releases the snapshot. No cursor may be open. */
void txn_end(pawl_txn *txn);

/* Frees the memory of a transaction that has no spare cursors left. */
void txn_free(pawl_txn *txn);

/* These two return the failures of txn_check_thread and txn_enter. */
pawl_status txn_explain_misuse(const pawl_txn *txn);
pawl_status txn_explain_expiry(const pawl_txn *txn);

/* Fails unless the transaction is open, and belongs to the calling thread. */
static inline pawl_status txn_check_thread(const pawl_txn *txn) {
    return LIKELY(txn != NULL &&
                  atomic_load_explicit(&txn->thread, memory_order_relaxed) == thread_identity())
               ? PAWL_OK
               : txn_explain_misuse(txn);
}

static inline void txn_set_snapshot(pawl_txn *txn, uint64_t snapshot) {
    txn->snapshot = snapshot;
    txn->last_found.entity.id = 0;
}

/* Makes the transaction the calling thread's. This is how workers pass a system's transaction
 * on. */
static inline void txn_take_over(pawl_txn *txn) {
    atomic_store_explicit(&txn->thread, thread_identity(), memory_order_relaxed);
}

/* Repeats the failure of a transaction that could not read a page back. */
static inline pawl_status txn_check_intact(const pawl_txn *txn) {
    return UNLIKELY(txn->lost_a_page) ? FAIL(txn->failure.status, "%s", txn->failure.message)
                                      : PAWL_OK;
}

/* Every public call on a transaction lies between txn_enter and txn_leave. That keeps the
 * snapshot's memory valid, even if the snapshot expires meanwhile. */
static inline pawl_status txn_enter(pawl_txn *txn) {
    PAWL_TRY(txn_check_thread(txn));
    PAWL_TRY(txn_check_intact(txn));
    return LIKELY(snapshot_enter(&txn->world->mvcc.snapshots, txn->entry))
               ? PAWL_OK
               : txn_explain_expiry(txn);
}

/* Ends a call that txn_enter began, and returns `status`. */
static inline pawl_status txn_leave(pawl_txn *txn, pawl_status status) {
    snapshot_leave(txn->entry);
    return status;
}

/* The slow part of txn_hold. */
pawl_status txn_hold_paged(pawl_txn *txn, db_page *page);

/* Makes a page's bytes valid until the transaction holds another. If the page cannot be read back,
 * the transaction can only be rolled back. */
static inline pawl_status txn_hold(pawl_txn *txn, db_page *page) {
    return UNLIKELY(page->is_paged) ? txn_hold_paged(txn, page) : PAWL_OK;
}

/* Keeps a page's bytes valid until the store has the commit that is being prepared. The caller
 * holds the commit lock. */
static inline pawl_status txn_hold_for_commit(pawl_txn *txn, db_page *page) {
    if (UNLIKELY(page->is_paged)) {
        PAWL_TRY(txn_hold_paged(txn, page));
        pager_note_write(page, wal_appended_bytes(txn->world->log));
    }
    return PAWL_OK;
}

/* Finds a component by name, through the transaction's cache. */
static inline const schema_component **txn_named_place(pawl_txn *txn, const char *name) {
    return &txn->named[hash_word((uintptr_t)name) >> 60];
}

/* The component of this name if the transaction's cache has it, or null. */
static inline const schema_component *txn_recent_component(pawl_txn *txn, const char *name) {
    const schema_component *cached = *txn_named_place(txn, name);
    return LIKELY(cached != NULL && name != NULL && strcmp(cached->name, name) == 0) ? cached
                                                                                     : NULL;
}

/* Finds a component by name, through that cache. */
static inline pawl_status txn_find_component(pawl_txn *txn, const char *name,
                                             const schema_component **component) {
    *component = txn_recent_component(txn, name);
    if (UNLIKELY(*component == NULL)) {
        PAWL_TRY(schema_find_component(&txn->world->schema, name_of(name), component));
        *txn_named_place(txn, name) = *component;
    }
    return PAWL_OK;
}

/* The image_keeper for the transaction's writes. */
static inline image_keeper txn_image_keeper(const pawl_txn *txn) {
    return txn->parent != NULL ? &txn->parent->kept_images : NULL;
}

#endif
