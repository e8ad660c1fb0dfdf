/* The api target's calls on a transaction, with arguments that are mostly valid. */
#ifndef PAWL_FUZZ_CALLS_H
#define PAWL_FUZZ_CALLS_H

#include "fuzz/world.h"

enum { KNOWN_ENTITIES = 16, MAX_CURSORS = 2, MAX_SAVEPOINTS = 3, MAX_SPAWNS = 1100 };

/* The input, and what earlier calls have given for later ones to use. */
typedef struct caller {
    input *from;
    pawl_entity known[KNOWN_ENTITIES];
    size_t known_count;
    size_t spawns_left; /* keeps an input quick */
    /* Of the runtime, if it has them. */
    pawl_queue *queue;
    pawl_hub *hub;
    pawl_client client;
    uint64_t requests_sent;
    uint64_t last_handled;
} caller;

typedef struct kept_savepoint {
    pawl_savepoint savepoint;
    uint64_t view; /* of the transaction when it was set; 0: not known */
} kept_savepoint;

typedef struct open_txn {
    pawl_txn *txn; /* null: none */
    pawl_cursor *cursors[MAX_CURSORS];
    uint32_t cursor_components[MAX_CURSORS];
    /* The savepoints that have not ended, oldest first. */
    kept_savepoint savepoints[MAX_SAVEPOINTS];
    uint32_t depth;
    pawl_savepoint ended;
    bool checks_views; /* it may read everything, and its own calls alone change its view */
} open_txn;

/* Passes on a status that a call may give while the disk and memory are sound. */
pawl_status plausible(pawl_status status);

void remember(caller *calling, pawl_entity entity);
pawl_entity take_entity(caller *calling);
double take_real(input *from);
pawl_txn_options take_txn_options(input *from);

typedef struct spawn_arguments {
    const char *archetype;
    size_t value_count;
    pawl_initial values[COMPONENT_COUNT];
    uint8_t bytes[COMPONENT_COUNT][MAX_SPAWNS * MAX_VALUE_BYTES];
} spawn_arguments;

/* With values for `count` entities. Valid until the next call. */
const spawn_arguments *take_spawn(caller *calling, size_t count);

/* Writes a value into the run's column, if it may. */
void write_column(caller *calling, pawl_run *run, uint32_t component);

/* A hash of all the Versioned values that it sees; 0 if its snapshot has expired. */
uint64_t view_of(pawl_txn *txn);

/* Makes one call that does not end the transaction, and checks what it can of the result. */
void call_on(caller *calling, open_txn *open);

#endif
