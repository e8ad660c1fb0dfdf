/* The extras: unbounded values, structs, an enum, attached components, a singleton and an index on
 * several fields. The shared schema has them only for inputs that start with EXTRAS_MARK, so that
 * the other inputs keep their meaning. */
#ifndef PAWL_FUZZ_EXTRAS_H
#define PAWL_FUZZ_EXTRAS_H

#include "fuzz/calls.h"

enum { EXTRAS_MARK = 'X' };

/* Their tables come after those of the shared schema. */
enum { ZONING_TABLE = ARCHETYPE_COUNT + 1, ZOOLOGIST_TABLE, BURNING_TABLE, STUNNED_TABLE };

PAWL_DEFINE(Burning, (int64_t, until, PAWL_INDEXED), (pawl_string, cause));

/* Takes the mark, if the input starts with it. */
void extras_choose(input *from);
bool has_extras(void);

/* The rest is for a world that has them. */
void extras_declare(pawl_options *options);
/* Spawns an entity with all of them. */
pawl_status extras_populate(pawl_txn *txn, pawl_entity player);
/* A hash of all their values and contents. */
uint64_t extras_view(pawl_txn *txn);
/* Their indexes equal a scan, and with `checks_keys` no title is there twice. */
void extras_check_indexes(pawl_txn *txn, bool checks_keys);

/* Makes one call that does not end the transaction, and checks what it can of the result. */
void extras_call(caller *calling, pawl_txn *txn);
void extras_queue_command(caller *calling, pawl_commands *commands);

/* Adds a system that gets the transitions of Burning, Journal and Stunned, and checks them. */
void extras_add_watcher(pawl_runtime *runtime);

#endif
