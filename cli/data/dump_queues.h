/* The lines of a dump that hold stored events; see dump.h. */
#ifndef PAWL_CLI_DATA_DUMP_QUEUES_H
#define PAWL_CLI_DATA_DUMP_QUEUES_H

#include "cli/data/documents.h"

#include <stdio.h>

/* Writes every stored queue, and adds the number of its events to `events`. */
pawl_status dump_write_queues(FILE *file, pawl_db *db, uint64_t *events);

/* Reads the queue whose line is `object`, and the events after it, into the builder. It adds their
 * number to `events`. */
pawl_status dump_read_queue(Documents *documents, const Node *object, pawl_builder *builder,
                            uint64_t *events);

#endif
