/* The runtime's calls for arrivals and departures. */
#include "db/api/db.h"
#include "db/api/runtime.h"
#include "db/txn/rows.h"

#include <inttypes.h>

enum { KEPT_EVENTS = 4096 };

static bool is_for(const event_queue *queue, const transition_consumer *consumer) {
    return queue->component == consumer->component &&
           strcmp(queue->consumers[0].name, consumer->system) == 0;
}

static pawl_status put_holders(pawl_txn *txn, const db_table *table, uint32_t column,
                               byte_buffer *bytes) {
    for (uint32_t slot = 0; slot < table_block_count(table) * BLOCK_ROWS; slot++) {
        row_ref ref;
        if (row_locate_in(txn, table_block(table, slot / BLOCK_ROWS), slot % BLOCK_ROWS, &ref) &&
            row_is_enabled(&ref, column)) {
            PAWL_TRY(transition_put_arrival(txn->world->os, ref.entity, bytes));
        }
    }
    return PAWL_OK;
}

static pawl_status add_arrivals(db_world *world, const schema_component *component,
                                event_queue *queue) {
    pawl_txn *txn = NULL;
    byte_buffer bytes = {0};
    PAWL_TRY(commit_begin_for_fence(world, &txn));
    pawl_status status = PAWL_OK;
    for (uint32_t i = 0; status == PAWL_OK && i < world->schema.archetype_count; i++) {
        const db_table *table = &world->storage.tables[i];
        if (table->column_of[component->number] != NO_COLUMN) {
            status = put_holders(txn, table, table->column_of[component->number], &bytes);
        }
    }
    txn_end(txn);
    if (status == PAWL_OK) {
        status = transitions_append(world->os, queue, &bytes);
    }
    buffer_release(world->os, &bytes);
    return status;
}

static pawl_status add_queue(pawl_db *db, transition_consumer *consumer) {
    const os_table *os = db->world.os;
    event_queue *queue = event_queue_create(os, consumer->component->name, TRANSITION_TYPE,
                                            TRANSITION_EVENT_BYTES, 1);
    const pawl_status status =
        queue != NULL ? add_arrivals(&db->world, consumer->component, queue) : FAIL_MEMORY();
    if (status != PAWL_OK) {
        event_queue_destroy(os, queue);
        return status;
    }
    memcpy(queue->consumers[0].name, consumer->system, strlen(consumer->system) + 1);
    PAWL_TRY(agenda_add_queue(&db->committer.sealer.agenda, queue));
    consumer->queue = queue;
    return PAWL_OK;
}

static void give_up(pawl_db *db, event_queue *queue, uint64_t *unclaimed) {
    uint64_t count = 0;
    for (uint64_t at = event_queue_oldest(queue); at < queue->end;
         at += transition_at(event_queue_at(queue, at)).units) {
        count++;
    }
    if (count > 0) {
        notify(db_get_notifier(db), PAWL_WARNING,
               "%" PRIu64 " arrivals and departures of \"%s\" are set aside: system \"%s\" is "
               "gone, or no longer gets them",
               count, queue->name, queue->consumers[0].name);
    }
    *unclaimed += count;
    agenda_give_up_queue(&db->committer.sealer.agenda, queue, db_get_notifier(db));
}

static pawl_status adopt(pawl_db *db, transition_consumer *consumers, size_t count,
                         uint64_t *unclaimed) {
    for (event_queue *queue = db->committer.sealer.agenda.reporting, *next = NULL; queue != NULL;
         queue = next) {
        size_t i = 0;
        next = queue->next_reporting;
        while (i < count && (consumers[i].queue != NULL || !is_for(queue, &consumers[i]))) {
            i++;
        }
        if (i < count) {
            consumers[i].queue = queue;
        } else {
            give_up(db, queue, unclaimed);
        }
    }
    for (size_t i = 0; i < count; i++) {
        if (consumers[i].queue == NULL) {
            PAWL_TRY(add_queue(db, &consumers[i]));
        }
    }
    return PAWL_OK;
}

pawl_status db_adopt_transitions(pawl_db *db, transition_consumer *consumers, size_t count,
                                 uint64_t *unclaimed) {
    mutex_lock(&db->world.lock);
    const pawl_status status = adopt(db, consumers, count, unclaimed);
    transitions_connect(&db->world.storage, &db->committer.sealer.agenda);
    mutex_unlock(&db->world.lock);
    return status;
}

uint64_t db_get_transitions_end(pawl_db *db, const event_queue *queue) {
    mutex_lock(&db->world.lock);
    const uint64_t end = queue->end;
    mutex_unlock(&db->world.lock);
    return end;
}

pawl_status db_copy_transitions(pawl_db *db, const event_queue *queue, uint64_t end,
                                byte_buffer *bytes) {
    mutex_lock(&db->world.lock);
    const uint64_t first = queue->consumers[0].position;
    const pawl_status status =
        first < end ? buffer_append(db->world.os, bytes, event_queue_at(queue, first),
                                    (end - first) * PACKED_UNIT)
                    : PAWL_OK;
    mutex_unlock(&db->world.lock);
    return status;
}

/* A queue keeps the room that it has just needed, unless that is far less than it has. */
void db_take_transitions(pawl_db *db, event_queue *queue, uint64_t end) {
    const uint64_t needed = max_u64(queue->end - queue->consumers[0].position, KEPT_EVENTS);
    queue->consumers[0].position = end;
    queue->consumers[0].failures = 0;
    db_note_events(db);
    if (queue->capacity > 4 * needed) {
        (void)event_queue_resize(db->world.os, queue, needed);
    }
}
