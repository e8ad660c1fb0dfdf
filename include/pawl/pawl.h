/* Pawl: an embedded database for game state, with the tick loop inside it.
 *
 * Conventions for every header:
 * - Components, archetypes and systems are named by text. A list of names is one string, separated
 *   by commas or spaces: "Position, Velocity". A field is "Component.field".
 * - In a descriptor struct, zero means the default. Pawl copies what it keeps, strings included. */
#ifndef PAWL_PAWL_H
#define PAWL_PAWL_H

#include <pawl/admin.h>
#include <pawl/base.h>
#include <pawl/clients.h>
#include <pawl/context.h>
#include <pawl/db.h>
#include <pawl/migration.h>
#include <pawl/profile.h>
#include <pawl/query.h>
#include <pawl/runtime.h>
#include <pawl/schema.h>
#include <pawl/space.h>
#include <pawl/tools.h>
#include <pawl/txn.h>

#endif
