/* A Pawl transaction that can be taken back a step at a time, as SQL's failed statements and
 * savepoints need. A destroy cannot be undone, so entities are only hidden until the commit. */
#ifndef CLI_SQL_TABLES_JOURNAL_H
#define CLI_SQL_TABLES_JOURNAL_H

#include "catalog.h"

typedef struct SqlJournal SqlJournal;

pawl_status sql_journal_begin(pawl_db *db, const SqlCatalog *catalog, SqlJournal **journal);
/* Both of these free the journal. The second accepts null. */
pawl_status sql_journal_commit(SqlJournal *journal);
void sql_journal_drop(SqlJournal *journal);

pawl_txn *sql_journal_txn(const SqlJournal *journal);

/* After a failure of one of these three, undo back to the position before it. `values` has an entry
 * for each part of `table`. A null value means a disabled component. */
pawl_status sql_journal_spawn(SqlJournal *journal, const char *archetype, const SqlTable *table,
                              const uint8_t *const *values, pawl_entity *entity);
pawl_status sql_journal_set(SqlJournal *journal, pawl_entity entity, const SqlComponent *component,
                            const uint8_t *value);
pawl_status sql_journal_destroy(SqlJournal *journal, pawl_entity entity);

size_t sql_journal_position(const SqlJournal *journal);
/* If a step cannot be undone, the commit will fail. */
void sql_journal_undo(SqlJournal *journal, size_t position);

/* Whether the entity is destroyed, or was spawned after `position`. */
bool sql_journal_hides(const SqlJournal *journal, pawl_entity entity, size_t position);

/* SQLite's savepoints, counted from 0; -1 is the start of the transaction. Every table that takes
 * part reports each of them, so repeats change nothing. */
pawl_status sql_journal_save(SqlJournal *journal, int level);
void sql_journal_release(SqlJournal *journal, int level);
void sql_journal_return_to(SqlJournal *journal, int level);

#endif
