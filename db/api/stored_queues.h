/* The agenda's queues in the form that tools see. */
#ifndef PAWL_DB_API_STORED_QUEUES_H
#define PAWL_DB_API_STORED_QUEUES_H

#include "db/storage/agenda.h"

#include <pawl/tools.h>

/* Checks a tool's queue, and adds a copy to an agenda. A failure changes nothing. */
pawl_status stored_queue_add(db_agenda *agenda, const pawl_stored_queue *queue);

#endif
