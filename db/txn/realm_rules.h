/* Where an entity is, as a transaction sees it, and where it may go. */
#ifndef PAWL_DB_TXN_REALM_RULES_H
#define PAWL_DB_TXN_REALM_RULES_H

#include "db/txn/rows.h"

/* Gives the link that names the row's realm, or null for an archetype without one. */
pawl_status row_realm_link(pawl_txn *txn, const row_ref *ref, pawl_entity *link);

/* Gives the three coordinates of a row whose archetype has a position, enabled or not. */
pawl_status row_position(pawl_txn *txn, const row_ref *ref, double *point);

/* Fails unless the transaction sees the realm, it is not closing, and its bounds hold `position`.
 * That is the position component's value, or null to leave the bounds out. */
pawl_status realm_check_entering(pawl_txn *txn, const schema_archetype *archetype,
                                 pawl_entity realm, const uint8_t *position);

/* The units of a parallel query read locations without the commit lock. So this refuses a
 * side-transaction of such a unit that would spawn or move an entity of the archetype. */
pawl_status txn_check_may_relocate(const pawl_txn *txn, const schema_archetype *archetype);

#endif
