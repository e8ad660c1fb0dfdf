/* Text, bytes and lists of any length, up to PAWL_MAX_VALUE_BYTES each.
 *
 *     PAWL_DEFINE(Mail, (pawl_entity, to), (pawl_string, body), PAWL_LIST(pawl_entity, gifts));
 *
 *     PAWL_TRY(PAWL_SPAWN(txn, "Letter", &letter, PAWL_INITIAL_TEXT("Mail.body", "hi")));
 *     PAWL_TRY(PAWL_APPEND(txn, letter, "Mail.gifts", &sword, 1));
 *     const char *body;
 *     PAWL_TRY(pawl_txn_get_text(txn, letter, "Mail.body", &body));
 *
 * Such a field is unbounded. Its member in the struct tells only its length, and these calls reach
 * its contents. They are part of their component: a change to them is a write of it, and they fail
 * as pawl_txn_read and pawl_txn_write do.
 *
 * `field` is "Component.field". `element_size` is that of one element of a list, and 1 for text and
 * bytes. Counts and positions are in elements. Text is UTF-8 without a zero byte, and every change
 * must leave it so. PAWL_INVALID for any other field or size, or for an invalid element. PAWL_LIMIT
 * past PAWL_MAX_VALUE_BYTES, and for an indexed text that does not fit its keys.
 *
 * A transaction's first change to a value copies it in memory, which counts towards
 * `transaction_limit_bytes`. The log and the clients get only the part that has changed. */
#ifndef PAWL_VALUES_H
#define PAWL_VALUES_H

#include <pawl/txn.h>

/* Lends the contents, without a copy. They are never null, are aligned to 16 bytes, and are
 * followed by a zero byte. `count` may be null.
 *
 * The pointer lives until the transaction ends or is rolled back to a savepoint, or until the
 * system's body returns. A later append or patch by the same transaction may show through it, and
 * nothing else does. Under a page budget, contents that are read back from the store stay in memory
 * for that long too, and count towards `transaction_limit_bytes`. */
PAWL_API pawl_status pawl_txn_get(pawl_txn *txn, pawl_entity entity, const char *field,
                                  size_t element_size, const void **elements, size_t *count);

/* Replaces the contents. `elements` may be null if `count` is 0, and may be a lent pointer. */
PAWL_API PAWL_CHECKED_ pawl_status pawl_txn_set(pawl_txn *txn, pawl_entity entity,
                                                const char *field, size_t element_size,
                                                const void *elements, size_t count);

/* Adds elements at the end. */
PAWL_API PAWL_CHECKED_ pawl_status pawl_txn_append(pawl_txn *txn, pawl_entity entity,
                                                   const char *field, size_t element_size,
                                                   const void *elements, size_t count);

/* Overwrites the elements from position `first` on. PAWL_INVALID unless they are all there. */
PAWL_API PAWL_CHECKED_ pawl_status pawl_txn_patch(pawl_txn *txn, pawl_entity entity,
                                                  const char *field, size_t element_size,
                                                  size_t first, const void *elements, size_t count);

/* Removes the elements from position `first` on, and moves the later ones up. PAWL_INVALID unless
 * they are all there. Each call copies the contents. */
PAWL_API PAWL_CHECKED_ pawl_status pawl_txn_remove(pawl_txn *txn, pawl_entity entity,
                                                   const char *field, size_t first, size_t count);

/* The first three again, for text with a terminator. */
PAWL_API pawl_status pawl_txn_get_text(pawl_txn *txn, pawl_entity entity, const char *field,
                                       const char **text);
PAWL_API PAWL_CHECKED_ pawl_status pawl_txn_set_text(pawl_txn *txn, pawl_entity entity,
                                                     const char *field, const char *text);
PAWL_API PAWL_CHECKED_ pawl_status pawl_txn_append_text(pawl_txn *txn, pawl_entity entity,
                                                        const char *field, const char *text);

/* These take the element's size from the type of the pointer. For PAWL_GET_LIST, `elements` points
 * to a `const Element *`. */
#define PAWL_GET_LIST(txn, entity, field, elements, count) \
    pawl_txn_get(txn, entity, field, sizeof **(elements),  \
                 (const void **)(true ? (elements) : (const __typeof__(**(elements)) **)0), count)
#define PAWL_SET_LIST(txn, entity, field, elements, count) \
    pawl_txn_set(txn, entity, field, sizeof *(elements), elements, count)
#define PAWL_APPEND(txn, entity, field, elements, count) \
    pawl_txn_append(txn, entity, field, sizeof *(elements), elements, count)
#define PAWL_PATCH(txn, entity, field, first, elements, count) \
    pawl_txn_patch(txn, entity, field, sizeof *(elements), first, elements, count)

/* First contents, among the values of a spawn. They enable or attach their component, with zeroes
 * unless it is given too. All entities of the spawn get the same. */
PAWL_API pawl_initial pawl_initial_text(const char *field, const char *text);
#define PAWL_INITIAL_TEXT(field, text) pawl_initial_text(field, text)
#define PAWL_INITIAL_LIST(field, elements, count) \
    { field, elements, sizeof *(elements) * (count), sizeof *(elements) }

#endif
