/* A world as JSON Lines:
 *
 *     {"pawl_dump":1,"schema":{...},"counters":{"tsn":7,...}}
 *     {"id":4096,"archetype":"Hero","components":{"Stats":{"level":3}},"disabled":["Stats"]}
 *     {"end":true,"entities":1}
 *
 * An entity has every field of every component that is stored, and "disabled" only if it needs it.
 * A dump is whole if its last line is the trailer, and that counts the entities above it. */
#ifndef CLI_DATA_DUMP_H
#define CLI_DATA_DUMP_H

#include "cli/data/documents.h"

#include <stdio.h>

enum { DUMP_VERSION = 1 };

/* Writes the dump. Nothing may change `db` meanwhile. `options` gives the progress callback. */
pawl_status dump_write(FILE *file, pawl_db *db, const pawl_options *options);

/* Makes a new world in `path` from a dump. After a failure no world is left there. */
pawl_status dump_load(Documents *documents, const char *path, const pawl_options *options,
                      uint64_t *entities);

#endif
