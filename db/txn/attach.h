/* Stages attaches and detaches. The caller has found the entity's row, and checked its access, that
 * the archetype can carry the component, and the value. A failure changes nothing. */
#ifndef PAWL_DB_TXN_ATTACH_H
#define PAWL_DB_TXN_ATTACH_H

#include "db/txn/rows.h"

/* A null `value` stands for zeroes. `attached` gets the row in the side table. */
pawl_status row_attach(pawl_txn *txn, const row_ref *host, const schema_component *component,
                       const void *value, row_ref *attached);

/* Does nothing if the entity lacks the component. */
pawl_status row_detach(pawl_txn *txn, pawl_entity entity, const schema_component *component);

/* PAWL_INVALID unless the component is attachable, and to entities of the archetype, which may be
 * null. */
pawl_status attach_check_component(const db_schema *schema, const schema_archetype *archetype,
                                   const schema_component *component);

/* Checks the value of an attach, apart from its unbounded members. */
pawl_status attach_check_value(const schema_component *component, const void *value, size_t size);

#endif
