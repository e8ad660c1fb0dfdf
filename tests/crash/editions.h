/* The schema's editions. Each migration to the next negates two components, so that a value which
 * it converted twice or not at all shows, and adds or drops one that shifts the others' columns. */
#ifndef PAWL_TESTS_CRASH_EDITIONS_H
#define PAWL_TESTS_CRASH_EDITIONS_H

#include "kinds.h"

/* What the declaration points to is valid until the next call. */
pawl_options options_of_edition(pawl_options settings, uint32_t edition);
/* For an open that takes whichever edition is stored. */
pawl_options options_without_schema(pawl_options settings);

/* What a migration does to an entity. */
void thing_migrate(thing *subject);

#endif
