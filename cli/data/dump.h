/* A world as JSON Lines:
 *
 *     {"pawl_dump":2,"schema":{...},"counters":{"tsn":7,...}}
 *     {"id":4096,"archetype":"Hero","components":{"Stats":{"level":3}},"disabled":["Stats"]}
 *     {"queue":"hits","type":"Hit","event_size":2,"events":1,"set_aside":false,"consumers":[...]}
 *     {"event":"0700"}
 *     {"end":true,"entities":1,"events":1}
 *
 * An entity has every field of every component that is stored or attached, and "disabled" only if
 * it needs it. Contents that would make its line too long are empty there, and come in pieces on
 * the lines after it, which it counts in "more":
 *
 *     {"id":8192,"archetype":"Letter","components":{"Mail":{"body":""}},"more":2}
 *     {"append":"Mail.body","value":"Dear "}
 *     {"append":"Mail.body","value":"Ada"}
 *
 * A queue's line is followed by one for each of its events, or for each 64 KiB of a larger event. A
 * consumer is an object with "name", "taken" and "failures". A dump is whole if its last line is
 * the trailer, and that counts the entities above it, and the events if there are any.
 *
 * Version 1 has no queues, and no counters of a cut tick. */
#ifndef CLI_DATA_DUMP_H
#define CLI_DATA_DUMP_H

#include "cli/data/documents.h"

#include <stdio.h>

enum { DUMP_VERSION = 2 };

/* Writes the dump. Nothing may change `db` meanwhile. `options` gives the progress callback. */
pawl_status dump_write(FILE *file, pawl_db *db, const pawl_options *options);

/* Makes a new world in `path` from a dump. After a failure no world is left there. */
pawl_status dump_load(Documents *documents, const char *path, const pawl_options *options,
                      uint64_t *entities);

#endif
