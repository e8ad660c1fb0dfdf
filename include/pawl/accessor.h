/* Accessors: the quickest way to many entities' values by id. An accessor resolves one component
 * once, and then lends pointers in place of copies.
 *
 *     pawl_accessor *healths;
 *     PAWL_TRY(PAWL_ACCESSOR(txn, Health, &healths));
 *     for (uint32_t i = 0; i < run->count; i++) {
 *         Health *health;
 *         PAWL_TRY(PAWL_GET_MUT(healths, attacks[i].target, &health));
 *         health->points -= attacks[i].damage;
 *     }
 *
 * It sees and does what pawl_txn_read and pawl_txn_write would, and fails as they do.
 *
 * A lent pointer is aligned for its struct, up to 64 bytes. It lives until its transaction ends,
 * until the system's body returns, or until pawl_txn_savepoint or pawl_txn_rollback_to, whichever
 * comes first. A pointer for reading shows no later write, unless the component is Transient. What
 * is written through a pointer counts at once, with one exception: a search (a query, a find or a
 * destroy) may miss what is written after an earlier search. So ask for the pointer again after
 * one. */
#ifndef PAWL_ACCESSOR_H
#define PAWL_ACCESSOR_H

#include <pawl/base.h>

typedef struct pawl_accessor pawl_accessor;

/* Gives the transaction's accessor for a component of `size` bytes. It ends with the transaction,
 * or when a system's body returns. PAWL_INVALID for an unknown name or the wrong size, and
 * PAWL_DENIED for a component that the system did not declare. On failure `*accessor` is null. */
PAWL_API pawl_status pawl_accessor_open(pawl_txn *txn, const char *component, size_t size,
                                        pawl_accessor **accessor);

/* Lends an entity's value for reading. A system mostly gets the stored bytes, unless it has written
 * the value. Otherwise it is a copy, which counts towards `transaction_limit_bytes`. On failure
 * `*value` is null. */
PAWL_API pawl_status pawl_accessor_get(pawl_accessor *accessor, pawl_entity entity,
                                       const void **value, size_t size);

/* Lends it for reading and writing. That counts as a write, even if nothing changes. Invalid text
 * or an invalid bool fails the commit.
 *
 * PAWL_INVALID for a component with an unbounded field, and where pawl_txn_write would write in
 * place with a lock or a check: under PAWL_TICK_FENCE, and for a Transient component that is
 * indexed, has text, or is written outside a system. */
PAWL_API pawl_status pawl_accessor_get_mut(pawl_accessor *accessor, pawl_entity entity,
                                           void **value, size_t size);

/* These do the same for `count` entities, and overlap their cache misses. A pointer is null if the
 * entity is not alive, or lacks the component, or has it disabled; that is no failure. */
PAWL_API pawl_status pawl_accessor_get_many(pawl_accessor *accessor, const pawl_entity *entities,
                                            size_t count, const void **values, size_t size);
PAWL_API pawl_status pawl_accessor_get_many_mut(pawl_accessor *accessor,
                                                const pawl_entity *entities, size_t count,
                                                void **values, size_t size);

/* These take the size from the type of the pointer. For reading, it must point to const. They
 * cannot tell another struct of the same size. */
#define PAWL_ACCESSOR(txn, Struct, accessor) \
    pawl_accessor_open(txn, #Struct, sizeof(Struct), accessor)
#define PAWL_LENT_(pointer) \
    (const void **)(true ? (pointer) : (const __typeof__(**(pointer)) **)0), sizeof **(pointer)
#define PAWL_GET(accessor, entity, pointer) pawl_accessor_get(accessor, entity, PAWL_LENT_(pointer))
#define PAWL_GET_MUT(accessor, entity, pointer) \
    pawl_accessor_get_mut(accessor, entity, (void **)(pointer), sizeof **(pointer))
#define PAWL_GET_MANY(accessor, entities, count, pointers) \
    pawl_accessor_get_many(accessor, entities, count, PAWL_LENT_(pointers))
#define PAWL_GET_MANY_MUT(accessor, entities, count, pointers) \
    pawl_accessor_get_many_mut(accessor, entities, count, (void **)(pointers), sizeof **(pointers))

#endif
