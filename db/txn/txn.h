/* A transaction: a snapshot, a write set, and the right to reach in-place data. */
#ifndef PAWL_DB_TXN_TXN_H
#define PAWL_DB_TXN_TXN_H

#include "db/txn/write_set.h"

typedef enum txn_role {
    TXN_APPLICATION, /* has no owner, and so waits for systems */
    TXN_SIDE,
    TXN_SYSTEM, /* the runtime ends it, and its commit is no seal */
    TXN_ENGINE  /* the same, for the fence and the state hash, which own all that they touch */
} txn_role;

/* A transaction's own entries for one index, where it has too many to look through. */
typedef struct index_overlay {
    btree *tree;
    size_t touched; /* how many of the transaction's touched rows are in it */
} index_overlay;

typedef struct row_ref {
    pawl_entity entity;
    db_table *table;
    db_block *block; /* null for the transaction's own spawn */
    staged_row *staged;
    const row_state *state; /* null if the pages' bits hold for the snapshot */
    uint32_t row;
} row_ref;

enum { NAME_CACHE_SIZE = 16 };

struct pawl_txn {
    _Atomic uintptr_t thread; /* 0 once it has ended */
    pawl_db *db;
    snapshot_entry *entry;
    uint64_t snapshot;
    const access_grant *grant;
    txn_role role;
    pawl_durability durability;
    bool in_place; /* the discipline is TickFence */
    bool read_only;
    bool in_predicate; /* which must not write */
    bool has_changes;
    bool has_guards;
    bool has_observed;   /* some cell is not a written one */
    bool lost_a_page;    /* one could not be read back, so `lost_write` is every call's answer */
    bool is_calling_out; /* in a predicate or a retry's body, which must not end it */
    uint64_t changes;    /* counts everything that could change what a cursor sees */
    write_set writes;
    row_ref last_found; /* in the snapshot: a row is usually read and then written */

    /* The staged rows whose indexed values changed, in order and with repeats. */
    staged_row **touched;
    size_t touched_count;
    size_t touched_capacity;
    index_overlay *overlays; /* by index; null until one is needed */

    pawl_cursor *cursors; /* the open ones */
    pawl_cursor *spare_cursors;
    pawl_txn **sibling_link; /* a side-transaction is in its system's list */
    pawl_txn *next_sibling;
    pawl_txn *parent; /* the system's own */

    /* By the address of the caller's string, and checked against its text. */
    const schema_component *named[NAME_CACHE_SIZE];
    const db_index *last_index; /* that pawl_txn_find was given */
    saved_error lost_write;     /* or a cursor's failure that nobody saw: the commit must fail */
};

pawl_status txn_begin(pawl_db *db, txn_role role, const access_grant *grant,
                      const pawl_txn_options *options, pawl_txn **txn);
/* Adds a side-transaction to a list, which it leaves when it ends. */
void txn_enlist(pawl_txn *txn, pawl_txn *parent, pawl_txn **list);
/* Closes the cursors, and returns what must fail the commit. */
pawl_status txn_close_cursors(pawl_txn *txn);
/* The same before a rollback, so that in-place writes stay though they went through a copy. It
 * leaves the thread's message alone. */
void txn_abandon_cursors(pawl_txn *txn);
/* Starts afresh on the same snapshot. The staged rows stay in memory until it ends, for
 * txn_adopt_rows. */
void txn_forget_rows(pawl_txn *txn);
/* Stages rows that `from` staged. PAWL_CONFLICT where both changed the same component. */
pawl_status txn_adopt_rows(pawl_txn *txn, const pawl_txn *from, staged_row *const *rows,
                           size_t count);
void txn_end(pawl_txn *txn);
void txn_free(pawl_txn *txn);

pawl_status txn_check_options(const pawl_txn_options *options);
pawl_status txn_explain_misuse(const pawl_txn *txn);
pawl_status txn_explain_expiry(const pawl_txn *txn);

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

/* For the runtime, whose workers hand a system's transaction on. */
static inline void txn_take_over(pawl_txn *txn) {
    atomic_store_explicit(&txn->thread, thread_identity(), memory_order_relaxed);
}

/* Every public call on a transaction lies between these two. */
static inline pawl_status txn_enter(pawl_txn *txn) {
    PAWL_TRY(txn_check_thread(txn));
    return LIKELY(snapshot_enter(&txn->db->snapshots, txn->entry)) ? PAWL_OK
                                                                   : txn_explain_expiry(txn);
}

/* Zeroes stand in for a page that was lost, so whatever followed from them is void. */
static inline pawl_status txn_unless_lost(const pawl_txn *txn, pawl_status status) {
    if (UNLIKELY(txn->lost_a_page)) {
        status = error_restore(&txn->lost_write);
        ASSERT(status != PAWL_OK);
    }
    return status;
}

static inline pawl_status txn_leave(pawl_txn *txn, pawl_status status) {
    snapshot_leave(txn->entry);
    return txn_unless_lost(txn, status);
}

pawl_status txn_hold_paged(const pawl_txn *txn, const db_page *wanted);

/* Makes a page's bytes valid until the transaction holds another. */
static inline pawl_status txn_hold(const pawl_txn *txn, const db_page *wanted) {
    return UNLIKELY(wanted->is_paged) ? txn_hold_paged(txn, wanted) : PAWL_OK;
}

/* Keeps them valid for a commit that is being prepared. */
static inline pawl_status txn_hold_for_commit(const pawl_txn *txn, db_page *written) {
    if (UNLIKELY(written->is_paged)) {
        PAWL_TRY(txn_hold_paged(txn, written));
        pager_note_write(txn->db, written);
    }
    return PAWL_OK;
}

static inline pawl_status txn_check_writable(const pawl_txn *txn) {
    return LIKELY(!txn->read_only && !txn->in_predicate)
               ? PAWL_OK
               : FAIL(PAWL_MISUSE,
                      "the transaction or its database is read-only, or it is running a predicate");
}

static inline pawl_status txn_find_component(pawl_txn *txn, const char *name,
                                             const schema_component **component) {
    const schema_component **cached = &txn->named[hash_word((uintptr_t)name) >> 60];
    if (UNLIKELY(*cached == NULL || name == NULL || strcmp((*cached)->name, name) != 0)) {
        PAWL_TRY(schema_find_component(&txn->db->schema, name_of(name), cached));
    }
    *component = *cached;
    return PAWL_OK;
}

/* Whether a write goes straight to the page. */
static inline bool txn_writes_in_place(const pawl_txn *txn, const schema_component *component) {
    return component->storage == PAWL_TRANSIENT ||
           (component->storage == PAWL_SINGLE_VERSION && txn->in_place);
}

/* Whether a side-transaction writes in place what its system would stage. */
static inline bool txn_undercuts_parent(const pawl_txn *txn, const schema_component *component) {
    return txn->parent != NULL && !txn_writes_in_place(txn->parent, component);
}

/* Whether commit checks that a value which was read is still the live one. A system owns what it
 * reads, so its own transaction need not. */
static inline bool txn_validates_reads(const pawl_txn *txn, const schema_component *component) {
    return is_single(component) && txn->role <= TXN_SIDE && !txn->read_only &&
           !txn_writes_in_place(txn, component);
}

/* Whether the component's pages may change under this thread unless it holds the mutex. */
static inline bool txn_needs_lock(const pawl_txn *txn, const schema_component *component) {
    return is_single(component) &&
           (txn->grant == NULL ||
            (txn->grant->is_parallel && bits_have(txn->grant->implied.write, component->number) &&
             component->storage != PAWL_TRANSIENT &&
             !(component->storage == PAWL_SINGLE_VERSION && txn->grant->writes_in_place)));
}

/* `own_rows`: a parallel system's chunk is reaching the rows that it was given. */
pawl_status grant_check_component(const access_grant *grant, const schema_component *component,
                                  bool write, bool own_rows);

/* Whether an entity lives must not depend on how a system overlaps with another. */
pawl_status grant_check_archetype(const access_grant *grant, const db_schema *schema,
                                  const schema_archetype *archetype);

pawl_status grant_check_lifetime(const access_grant *grant, const schema_archetype *archetype,
                                 bool spawning);

static inline pawl_status txn_check_access(const pawl_txn *txn, const schema_component *component,
                                           bool write) {
    if (write) {
        PAWL_TRY(txn_check_writable(txn));
    }
    return txn->grant == NULL ? PAWL_OK
                              : grant_check_component(txn->grant, component, write, false);
}

/* Takes the mutex, and for the application waits until no system collides with `wanted`. */
pawl_status txn_lock(pawl_txn *txn, const access_set *wanted);
pawl_status txn_lock_component(pawl_txn *txn, const schema_component *component, bool write);

#endif
