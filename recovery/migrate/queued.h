#ifndef PAWL_RECOVERY_MIGRATE_QUEUED_H
#define PAWL_RECOVERY_MIGRATE_QUEUED_H

/* Converts the values that wait in queues: those of commands, and those of departures. */

#include "db/storage/agenda.h"
#include "recovery/migrate/migration.h"

/* Appends the queued commands in their new form, without those for what is dropped. */
pawl_status convert_commands(migration *plan, const byte_buffer *from, byte_buffer *to);

/* Whether the plan changes or ends one of the agenda's queues of transitions. */
bool transitions_are_affected(const migration *plan, const db_agenda *agenda);

/* Converts those queues. What waits for a component that is dropped is set aside. */
pawl_status convert_transitions(migration *plan, db_agenda *agenda);

#endif
