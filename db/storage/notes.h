/* Notes: small records of the runtime that a restart must not lose, such as who is connected. They
 * are part of the agenda, and the database only keeps them: ecs/ gives their words a meaning.
 *
 * 1. A note stays in its slot until it is removed. A free slot has the kind NOTE_FREE.
 * 2. A slot is in the list `changed` exactly if it has `is_changed`. New slots are listed
 *    in their order. */
#ifndef PAWL_DB_STORAGE_NOTES_H
#define PAWL_DB_STORAGE_NOTES_H

#include "os/base/memory.h"

typedef enum note_kind {
    NOTE_FREE,
    NOTE_CLIENT_IDS,   /* its first word is a serial number that no client's id has reached */
    NOTE_CLIENT,       /* see ecs/clients/roster.h */
    NOTE_LISTENER,     /* see ecs/clients/listeners.h */
    NOTE_TIMER,        /* see ecs/run/timer_waits.h */
    NOTE_PASSED_TURNS, /* see ecs/space/cadence.h */
    NOTE_KINDS
} note_kind;

enum { NOTE_WORDS = 6, MAX_NOTES = 1 << 28 };

typedef struct agenda_note {
    note_kind kind;
    uint64_t words[NOTE_WORDS];
} agenda_note;

typedef struct note_slot {
    agenda_note note;
    bool is_changed; /* since the journal was last written */
    bool is_logged_free;
    uint32_t next;         /* among the free ones, + 1 */
    uint32_t next_changed; /* + 1 */
} note_slot;

/* A zeroed one is empty. */
typedef struct note_list {
    note_slot *slots;
    size_t capacity;
    uint32_t count; /* of slots */
    uint32_t live_count;
    uint32_t first_free; /* + 1, as are the next two */
    uint32_t first_changed;
    uint32_t last_changed;
    uint32_t changed_count;
} note_list;

/* Puts a note in a free slot, or in a new one. */
pawl_status notes_add(note_list *notes, const os_table *os, const agenda_note *added,
                      uint32_t *slot);

/* Gives a note for the caller to change. */
agenda_note *notes_change(note_list *notes, uint32_t slot);

void notes_remove(note_list *notes, uint32_t slot);

/* Returns the next slot that has changed, and takes it off that list. There must be one. */
uint32_t notes_take_changed(note_list *notes);

/* Sets a slot as the journal has it. It may be the one after the last.
 * notes_finish_loading must follow. */
pawl_status notes_load(note_list *notes, const os_table *os, uint32_t slot,
                       const agenda_note *loaded);
void notes_finish_loading(note_list *notes);

void notes_release(note_list *notes, const os_table *os);

#endif
