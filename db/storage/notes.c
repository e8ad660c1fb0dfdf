#include "db/storage/notes.h"

static pawl_status add_slot(note_list *notes, const os_table *os) {
    if (notes->count == MAX_NOTES) {
        return FAIL(PAWL_LIMIT, "a world keeps at most %d notes of clients and failing timers",
                    MAX_NOTES);
    }
    PAWL_TRY(MEMORY_RESERVE(os, notes->slots, notes->capacity, (size_t)notes->count + 1));
    notes->slots[notes->count++] = (note_slot){0};
    return PAWL_OK;
}

pawl_status notes_add(note_list *notes, const os_table *os, const agenda_note *added,
                      uint32_t *slot) {
    ASSERT(added->kind != NOTE_FREE);
    if (notes->first_free != 0) {
        *slot = notes->first_free - 1;
        notes->first_free = notes->slots[*slot].next;
    } else {
        PAWL_TRY(add_slot(notes, os));
        *slot = notes->count - 1;
    }
    *notes_change(notes, *slot) = *added;
    notes->live_count++;
    return PAWL_OK;
}

agenda_note *notes_change(note_list *notes, uint32_t slot) {
    ASSERT(slot < notes->count);
    note_slot *changed = &notes->slots[slot];
    if (!changed->is_changed) {
        changed->is_changed = true;
        *(notes->changed_count++ > 0 ? &notes->slots[notes->last_changed - 1].next_changed
                                     : &notes->first_changed) = slot + 1;
        notes->last_changed = slot + 1;
    }
    return &changed->note;
}

void notes_remove(note_list *notes, uint32_t slot) {
    ASSERT(notes->slots[slot].note.kind != NOTE_FREE);
    *notes_change(notes, slot) = (agenda_note){.kind = NOTE_FREE};
    notes->slots[slot].next = notes->first_free;
    notes->first_free = slot + 1;
    notes->live_count--;
}

uint32_t notes_take_changed(note_list *notes) {
    ASSERT(notes->changed_count > 0);
    const uint32_t slot = notes->first_changed - 1;
    notes->first_changed = notes->slots[slot].next_changed;
    notes->slots[slot].is_changed = false;
    notes->changed_count--;
    return slot;
}

pawl_status notes_load(note_list *notes, const os_table *os, uint32_t slot,
                       const agenda_note *loaded) {
    ASSERT(slot <= notes->count);
    if (slot == notes->count) {
        PAWL_TRY(add_slot(notes, os));
    }
    notes->slots[slot].note = *loaded;
    return PAWL_OK;
}

void notes_finish_loading(note_list *notes) {
    for (uint32_t number = notes->count; number > 0; number--) {
        note_slot *slot = &notes->slots[number - 1];
        slot->is_logged_free = slot->note.kind == NOTE_FREE;
        if (slot->is_logged_free) {
            slot->next = notes->first_free;
            notes->first_free = number;
        }
        notes->live_count += !slot->is_logged_free;
    }
}

void notes_release(note_list *notes, const os_table *os) {
    memory_release(os, notes->slots);
    *notes = (note_list){0};
}
