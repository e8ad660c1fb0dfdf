/* The turns that a world has stored for its cut tick. */
#ifndef PAWL_TESTS_CRASH_TURNS_H
#define PAWL_TESTS_CRASH_TURNS_H

#include <pawl/pawl.h>

/* How many systems have left their pending state in the cut tick: of all if `system` is null, and
 * otherwise of that name. 0 if no tick is cut. */
uint32_t count_turns_over(pawl_db *db, const char *system);

#endif
