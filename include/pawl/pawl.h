/* Pawl: an embedded database for game state, with the tick loop inside it.
 *
 * A database, or world, is a folder that holds entities. An entity has an id and an archetype: a
 * fixed set of components, each of which is one of the game's structs. Read define.h, db.h, txn.h
 * and query.h first, and runtime.h for the tick loop.
 *
 * Conventions for every header:
 * - Components, archetypes and systems are named by text. A list of names is one string, separated
 *   by commas or spaces: "Position, Velocity". A field is "Component.field".
 * - In a descriptor struct, zero means the default. Pawl copies what it keeps, strings included.
 *   Later releases add members at the end, so start each struct from zeroes, as an initializer
 *   does.
 * - A call that can fail returns a pawl_status, and leaves a message for pawl_last_error. Comments
 *   name the failures that are particular to a call. Any call may also return PAWL_INVALID for a
 *   bad argument, PAWL_NO_MEMORY, or PAWL_IO or PAWL_CORRUPT if it reaches the disk.
 * - Names that end in an underscore serve the macros, and are not for games to use. */
#ifndef PAWL_PAWL_H
#define PAWL_PAWL_H

#include <pawl/accessor.h>
#include <pawl/admin.h>
#include <pawl/base.h>
#include <pawl/clients.h>
#include <pawl/context.h>
#include <pawl/db.h>
#include <pawl/define.h>
#include <pawl/migration.h>
#include <pawl/profile.h>
#include <pawl/query.h>
#include <pawl/runtime.h>
#include <pawl/schema.h>
#include <pawl/space.h>
#include <pawl/tools.h>
#include <pawl/txn.h>
#include <pawl/values.h>

#endif
