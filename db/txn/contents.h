/* The contents of unbounded fields, as a transaction reads and changes them. A change makes a blob
 * of the transaction's own, and stages the component with a handle that points to it. The commit
 * gives the blob a place in the heap.
 *
 * 1. A blob of the transaction lives until that ends, or goes back to a savepoint before the blob.
 * 2. Outside its changed bytes, such a blob equals the committed contents of its field.
 * 3. An application's snapshot may expire, so it holds a reference to each blob that it was lent.
 */
#ifndef PAWL_DB_TXN_CONTENTS_H
#define PAWL_DB_TXN_CONTENTS_H

#include "db/schema/values.h"
#include "db/txn/rows.h"

typedef struct staged_contents {
    struct staged_contents *next;
    heap_blob *blob;
    uint32_t changed_from;
    uint32_t changed_to; /* 0 if none have changed */
    value_handle stored; /* what its commit has made of it */
} staged_contents;

/* PAWL_INVALID if a value that is written to an entity has a member of another entity or field. */
pawl_status contents_check_members(const schema_component *component, pawl_entity entity,
                                   const uint8_t *value);

/* Gives the contents of a field of a value that the transaction sees, with a zero after them. They
 * are valid until its next call of this, or its next change. */
pawl_status contents_read(pawl_txn *txn, const schema_field *field, const uint8_t *value,
                          const uint8_t **contents);

/* Does the same, but they live as long as pawl_txn_get says. */
pawl_status contents_lend(pawl_txn *txn, const schema_field *field, const uint8_t *value,
                          const uint8_t **contents);

/* Replaces a field's contents by checked ones. The caller has checked its access. */
pawl_status contents_set(pawl_txn *txn, row_ref *ref, uint32_t column, const schema_field *field,
                         const void *bytes, size_t size);

/* Writes checked bytes from an offset on, which is not past the end. */
pawl_status contents_overwrite(pawl_txn *txn, row_ref *ref, uint32_t column,
                               const schema_field *field, size_t offset, const void *bytes,
                               size_t size);

/* Takes out some bytes, which are all there. */
pawl_status contents_remove(pawl_txn *txn, row_ref *ref, uint32_t column, const schema_field *field,
                            size_t offset, size_t size);

/* Frees the blobs that came after `kept`, which may be null. */
void contents_drop_until(pawl_txn *txn, const staged_contents *kept);

/* Lets go of all that the transaction holds, as it ends. */
void contents_end(pawl_txn *txn);

#endif
