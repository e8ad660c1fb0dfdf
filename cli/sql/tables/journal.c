#include "journal.h"

#include "api.h"
#include "os/base/hash_map.h"

#include <inttypes.h>
#include <string.h>

#define NEVER SIZE_MAX

typedef enum { STEP_SPAWN, STEP_SET, STEP_DESTROY } StepKind;

/* What it takes to undo a change. */
typedef struct {
    StepKind kind;
    bool was_enabled;
    pawl_entity entity;
    const SqlComponent *component;
    size_t before; /* a set: where the old value starts; a destroy: the old `visible_from` */
} Step;

struct SqlJournal {
    const SqlCatalog *catalog;
    pawl_txn *txn;
    bool undo_failed;
    Step *steps;
    size_t step_count, step_capacity;
    uint8_t *old_values;
    size_t old_bytes, old_capacity;
    size_t *savepoints;
    size_t savepoint_count, savepoint_capacity;
    /* For each entity that was spawned or destroyed, the position in the journal from which it is
     * visible, or NEVER. Other entities are visible from position 0. */
    hash_map visible_from;
};

bool sql_journal_hides(const SqlJournal *journal, pawl_entity entity, size_t position) {
    return hash_map_get(&journal->visible_from, entity.id) > position;
}

static bool is_destroyed(const SqlJournal *journal, pawl_entity entity) {
    return sql_journal_hides(journal, entity, journal->step_count);
}

/* Reserves room for one more step. Call it before a change, so that recording it cannot fail. */
static pawl_status make_room(SqlJournal *journal) {
    PAWL_TRY(SQL_RESERVE(journal->steps, journal->step_capacity, journal->step_count + 1));
    hash_map *map = &journal->visible_from;
    return hash_map_reserve(map, NULL, map->count + 1) ? PAWL_OK : SQL_FAIL_MEMORY();
}

static void record_lifetime(SqlJournal *journal, StepKind kind, pawl_entity entity) {
    hash_pair *visible_from = hash_map_claim(&journal->visible_from, entity.id);
    journal->steps[journal->step_count++] =
        (Step){.kind = kind, .entity = entity, .before = visible_from->value};
    visible_from->value = kind == STEP_SPAWN ? journal->step_count : NEVER;
}

pawl_status sql_journal_begin(pawl_db *db, const SqlCatalog *catalog, SqlJournal **journal) {
    pawl_txn *txn = NULL;
    PAWL_TRY(pawl_txn_begin(db, NULL, &txn));
    *journal = sql_allocate(1, sizeof **journal);
    if (*journal == NULL) {
        (void)pawl_txn_rollback(txn);
        return SQL_FAIL_MEMORY();
    }
    (*journal)->catalog = catalog;
    (*journal)->txn = txn;
    return PAWL_OK;
}

void sql_journal_drop(SqlJournal *journal) {
    if (journal != NULL) {
        (void)pawl_txn_rollback(journal->txn);
        sqlite3_free(journal->steps);
        sqlite3_free(journal->old_values);
        sqlite3_free(journal->savepoints);
        hash_map_release(&journal->visible_from, NULL);
        sqlite3_free(journal);
    }
}

static pawl_status commit(SqlJournal *journal) {
    if (journal->undo_failed) {
        return pawl_fail(PAWL_ABORTED, "a change could not be undone, so nothing was committed");
    }
    for (size_t i = 0; i < journal->step_count; i++) {
        if (journal->steps[i].kind == STEP_DESTROY) {
            const pawl_status status = pawl_txn_destroy(journal->txn, journal->steps[i].entity);
            PAWL_TRY(status == PAWL_NOT_FOUND ? PAWL_OK : status); /* a cascade destroyed it */
        }
    }
    pawl_txn *txn = journal->txn;
    journal->txn = NULL;
    return pawl_txn_commit(txn, NULL);
}

pawl_status sql_journal_commit(SqlJournal *journal) {
    const pawl_status status =
        journal->step_count > 0 || journal->undo_failed ? commit(journal) : PAWL_OK;
    sql_journal_drop(journal);
    return status;
}

pawl_txn *sql_journal_txn(const SqlJournal *journal) {
    return journal->txn;
}

/* Refuses a cascading link to an entity that this transaction has deleted. The commit would
 * otherwise silently destroy the link's holder too. */
static pawl_status check_links(const SqlJournal *journal, const SqlComponent *component,
                               const uint8_t *value) {
    for (size_t i = 0; i < component->field_count; i++) {
        const SqlField *field = &component->fields[i];
        pawl_entity target = {0};
        if ((field->flags & PAWL_CASCADE) != 0) {
            memcpy(&target, value + field->offset, sizeof target);
        }
        if (target.id == 0) {
            continue;
        }
        const char *archetype = NULL;
        PAWL_TRY(pawl_txn_archetype(journal->txn, target, &archetype));
        if (archetype == NULL || is_destroyed(journal, target)) {
            return pawl_fail(PAWL_NOT_FOUND, "%s cascades, and there is no entity %" PRIu64,
                             field->path, target.id);
        }
    }
    return PAWL_OK;
}

pawl_status sql_journal_spawn(SqlJournal *journal, const char *archetype, const SqlTable *table,
                              const uint8_t *const *values, pawl_entity *entity) {
    pawl_initial initials[PAWL_MAX_ARCHETYPE_COMPONENTS];
    size_t count = 0;
    for (size_t i = 0; i < table->part_count; i++) {
        const SqlComponent *component = table->parts[i].component;
        if (values[i] != NULL) {
            PAWL_TRY(check_links(journal, component, values[i]));
            initials[count++] = (pawl_initial){component->name, values[i], component->size};
        }
    }
    PAWL_TRY(make_room(journal));
    PAWL_TRY(pawl_txn_spawn(journal->txn, archetype, initials, count, 1, entity));
    record_lifetime(journal, STEP_SPAWN, *entity);
    return PAWL_OK;
}

/* Sets a component's value and whether it is enabled. Pawl can write only an enabled component, so
 * a disabled one is enabled for the write. */
static pawl_status put(SqlJournal *journal, pawl_entity entity, const SqlComponent *component,
                       const uint8_t *value, bool enabled) {
    uint8_t *current = journal->old_values + journal->old_bytes;
    bool is_enabled = false;
    PAWL_TRY(pawl_txn_peek(journal->txn, entity, component->name, current, component->size,
                           &is_enabled));
    const bool differs = memcmp(current, value, component->size) != 0;
    if (!is_enabled && (enabled || differs)) {
        PAWL_TRY(pawl_txn_enable(journal->txn, entity, component->name));
    }
    if (differs) {
        PAWL_TRY(pawl_txn_write(journal->txn, entity, component->name, value, component->size));
    }
    return !enabled && (is_enabled || differs)
               ? pawl_txn_disable(journal->txn, entity, component->name)
               : PAWL_OK;
}

pawl_status sql_journal_set(SqlJournal *journal, pawl_entity entity, const SqlComponent *component,
                            const uint8_t *value) {
    PAWL_TRY(value != NULL ? check_links(journal, component, value) : PAWL_OK);
    PAWL_TRY(make_room(journal));
    /* Reserve twice the size: `put` reads the current value into the second half, now and in an
     * undo. */
    PAWL_TRY(SQL_RESERVE(journal->old_values, journal->old_capacity,
                         journal->old_bytes + 2 * (size_t)component->size));
    Step step = {STEP_SET, false, entity, component, journal->old_bytes};
    uint8_t *old = journal->old_values + step.before;
    PAWL_TRY(pawl_txn_peek(journal->txn, entity, component->name, old, component->size,
                           &step.was_enabled));
    journal->steps[journal->step_count++] = step;
    journal->old_bytes += component->size;
    return put(journal, entity, component, value != NULL ? value : old, value != NULL);
}

static pawl_status hide(SqlJournal *journal, pawl_entity entity) {
    if (!is_destroyed(journal, entity)) {
        PAWL_TRY(make_room(journal));
        record_lifetime(journal, STEP_DESTROY, entity);
    }
    return PAWL_OK;
}

static pawl_status hide_holders(SqlJournal *journal, const SqlField *link, pawl_entity target) {
    const pawl_filter filter = {link->path, PAWL_EQ, pawl_link(target)};
    pawl_cursor *cursor = NULL;
    PAWL_TRY(pawl_cursor_open(journal->txn, &(pawl_query){.filters = &filter, .filter_count = 1},
                              &cursor));
    pawl_status status = PAWL_OK;
    for (const pawl_run *run; status == PAWL_OK && (run = pawl_cursor_next(cursor)) != NULL;) {
        for (uint32_t i = 0; status == PAWL_OK && i < run->count; i++) {
            status = hide(journal, run->entities[i]);
        }
    }
    PAWL_TRY(pawl_cursor_close(cursor));
    return status;
}

pawl_status sql_journal_destroy(SqlJournal *journal, pawl_entity entity) {
    size_t next = journal->step_count;
    PAWL_TRY(hide(journal, entity));
    for (; next < journal->step_count; next++) {
        for (size_t i = 0; i < journal->catalog->component_count; i++) {
            const SqlComponent *component = &journal->catalog->components[i];
            for (size_t j = 0; j < component->field_count; j++) {
                if ((component->fields[j].flags & PAWL_CASCADE) != 0) {
                    PAWL_TRY(
                        hide_holders(journal, &component->fields[j], journal->steps[next].entity));
                }
            }
        }
    }
    return PAWL_OK;
}

size_t sql_journal_position(const SqlJournal *journal) {
    return journal->step_count;
}

static pawl_status undo_step(SqlJournal *journal, const Step *step) {
    if (step->kind == STEP_SET) {
        const pawl_status status = put(journal, step->entity, step->component,
                                       journal->old_values + step->before, step->was_enabled);
        journal->old_bytes = step->before;
        return status;
    }
    hash_map_claim(&journal->visible_from, step->entity.id)->value = step->before;
    return step->kind == STEP_SPAWN ? pawl_txn_destroy(journal->txn, step->entity) : PAWL_OK;
}

void sql_journal_undo(SqlJournal *journal, size_t position) {
    while (journal->step_count > position) {
        journal->undo_failed |=
            undo_step(journal, &journal->steps[--journal->step_count]) != PAWL_OK;
    }
}

pawl_status sql_journal_save(SqlJournal *journal, int level) {
    const size_t count = (size_t)level + 1;
    PAWL_TRY(SQL_RESERVE(journal->savepoints, journal->savepoint_capacity, count));
    while (journal->savepoint_count < count) {
        journal->savepoints[journal->savepoint_count++] = journal->step_count;
    }
    return PAWL_OK;
}

void sql_journal_release(SqlJournal *journal, int level) {
    if (level < (int)journal->savepoint_count) {
        journal->savepoint_count = level > 0 ? (size_t)level : 0;
    }
}

void sql_journal_return_to(SqlJournal *journal, int level) {
    if (level < (int)journal->savepoint_count) {
        sql_journal_undo(journal, level >= 0 ? journal->savepoints[level] : 0);
        sql_journal_release(journal, level + 1);
    }
}
