/* The runtime's calls for turns, stored queues and notes. */
#include "db/api/db.h"
#include "db/api/runtime.h"

void db_set_turns(pawl_db *db, turn_record *turns, uint32_t count) {
    mutex_lock(&db->world.lock);
    ASSERT(db->committer.sealer.phase == BETWEEN_TICKS);
    agenda_set_turns(&db->committer.sealer.agenda, turns, count);
    mutex_unlock(&db->world.lock);
}

turn_record *db_find_turn(pawl_db *db, const char *name) {
    return agenda_find_turn(&db->committer.sealer.agenda, name);
}

pawl_status db_adopt_queues(pawl_db *db, event_queue **queues, size_t count, uint64_t *unclaimed) {
    mutex_lock(&db->world.lock);
    const pawl_status status = agenda_adopt_queues(&db->committer.sealer.agenda, queues, count,
                                                   db_get_notifier(db), unclaimed);
    mutex_unlock(&db->world.lock);
    return status;
}

void db_note_events(pawl_db *db) {
    ASSERT_LOCKED(&db->world.lock);
    db->committer.sealer.agenda.has_new_events = true;
}

pawl_status db_set_events_aside(pawl_db *db, event_queue *queue, event_consumer *consumer,
                                uint64_t end) {
    ASSERT_LOCKED(&db->world.lock);
    return agenda_set_aside(&db->committer.sealer.agenda, queue, consumer, end,
                            db_get_notifier(db));
}

pawl_status db_resize_queue(pawl_db *db, event_queue *queue, uint64_t capacity) {
    mutex_lock(&db->world.lock);
    const pawl_status status = event_queue_resize(db->world.os, queue, capacity);
    mutex_unlock(&db->world.lock);
    return status;
}

pawl_status db_add_note(pawl_db *db, const agenda_note *note, uint32_t *slot) {
    mutex_lock(&db->world.lock);
    const pawl_status status =
        notes_add(&db->committer.sealer.agenda.notes, db->world.os, note, slot);
    mutex_unlock(&db->world.lock);
    return status;
}

agenda_note *db_change_note(pawl_db *db, uint32_t slot) {
    ASSERT_LOCKED(&db->world.lock);
    return notes_change(&db->committer.sealer.agenda.notes, slot);
}

void db_set_note(pawl_db *db, uint32_t slot, const agenda_note *note) {
    mutex_lock(&db->world.lock);
    *db_change_note(db, slot) = *note;
    mutex_unlock(&db->world.lock);
}

void db_remove_note(pawl_db *db, uint32_t slot) {
    enum { KEPT_SLOTS = 1024 };
    db_agenda *agenda = &db->committer.sealer.agenda;
    mutex_lock(&db->world.lock);
    notes_remove(&agenda->notes, slot);
    if (agenda->notes.live_count == 0 && agenda->notes.count > KEPT_SLOTS) {
        notes_release(&agenda->notes, db->world.os);
        agenda->must_rewrite = true;
    }
    mutex_unlock(&db->world.lock);
}

bool db_next_note(pawl_db *db, note_kind kind, uint32_t *slot, agenda_note *note) {
    const note_list *notes = &db->committer.sealer.agenda.notes;
    mutex_lock(&db->world.lock);
    while (*slot < notes->count && notes->slots[*slot].note.kind != kind) {
        ++*slot;
    }
    const bool is_found = *slot < notes->count;
    if (is_found) {
        *note = notes->slots[*slot].note;
    }
    mutex_unlock(&db->world.lock);
    return is_found;
}
