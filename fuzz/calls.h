/* The api target's calls on a transaction, with arguments that are mostly valid. */
#ifndef PAWL_FUZZ_CALLS_H
#define PAWL_FUZZ_CALLS_H

#include "fuzz/world.h"

enum { KNOWN_ENTITIES = 16, MAX_CURSORS = 2, MAX_SPAWNS = 1100 };

/* The input, and what earlier calls have given for later ones to use. */
typedef struct caller {
    input *from;
    pawl_entity known[KNOWN_ENTITIES];
    size_t known_count;
    size_t spawns_left; /* keeps an input quick */
} caller;

typedef struct open_txn {
    pawl_txn *txn; /* null: none */
    pawl_cursor *cursors[MAX_CURSORS];
    uint32_t cursor_components[MAX_CURSORS];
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

/* Makes one call that does not end the transaction, and checks what it can of the result. */
void call_on(caller *calling, open_txn *open);

#endif
