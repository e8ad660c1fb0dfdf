/* The api target's runtime, whose systems make the calls that the input chooses. */
#ifndef PAWL_FUZZ_SYSTEMS_H
#define PAWL_FUZZ_SYSTEMS_H

#include "fuzz/calls.h"

/* Null if the schedule is refused. `calling` must outlive it. */
pawl_runtime *take_runtime(caller *calling, pawl_db *db);

/* Before a step: joins the runtime's hub, if it has one, and sends it requests. */
void act_as_client(caller *calling);

#endif
