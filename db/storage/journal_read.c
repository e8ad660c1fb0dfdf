/* Reads the agenda's journal, whose format journal.h gives. */
#include "db/storage/journal.h"

#include <pawl/runtime.h>

/* After a read that fails, every later one fails too and gives zeroes. */
typedef struct entry_reader {
    const uint8_t *at;
    size_t left;
    bool is_malformed;
} entry_reader;

static const uint8_t *take_bytes(entry_reader *in, uint64_t size) {
    in->is_malformed |= size > in->left;
    if (in->is_malformed) {
        return NULL;
    }
    in->at += size;
    in->left -= size;
    return in->at - size;
}

static uint64_t take_number(entry_reader *in, size_t size, uint64_t most) {
    uint64_t number = 0;
    const uint8_t *bytes = take_bytes(in, size);
    if (bytes != NULL) {
        memcpy(&number, bytes, size);
    }
    in->is_malformed |= number > most;
    return in->is_malformed ? 0 : number;
}

/* Takes a number below `count`. */
static size_t take_index(entry_reader *in, size_t count) {
    in->is_malformed |= count == 0;
    return take_number(in, 4, count - 1);
}

static void take_name(entry_reader *in, char name[NAME_BYTES]) {
    const size_t length = strnlen((const char *)in->at, min_u64(in->left, NAME_BYTES));
    in->is_malformed |= length == 0 || length == NAME_BYTES;
    const uint8_t *bytes = take_bytes(in, length + 1);
    memset(name, 0, NAME_BYTES);
    if (bytes != NULL) {
        memcpy(name, bytes, length);
    }
}

/* The name of a system or a queue. */
static void take_identifier(entry_reader *in, char name[NAME_BYTES]) {
    char text[NAME_BYTES];
    take_name(in, text);
    in->is_malformed = in->is_malformed || name_adopt(name, text, "name") != PAWL_OK;
}

/* Each name takes two bytes at least, which bounds what a count can allocate. */
static uint32_t take_name_count(entry_reader *in) {
    return (uint32_t)take_number(in, 4, min_u64(PAWL_MAX_SYSTEMS, in->left / 2));
}

static pawl_status read_schedule(entry_reader *in, db_agenda *agenda) {
    const uint32_t count = take_name_count(in);
    turn_record *turns = memory_zeroed(agenda->os, count * sizeof *turns);
    if (turns == NULL) {
        return FAIL_MEMORY();
    }
    for (uint32_t i = 0; i < count; i++) {
        take_identifier(in, turns[i].name);
    }
    agenda_set_turns(agenda, turns, count);
    return PAWL_OK;
}

static void read_turn(entry_reader *in, const db_agenda *agenda) {
    const size_t number = take_index(in, agenda->turn_count);
    const uint64_t word = take_number(in, 8, UINT64_MAX);
    firing_progress progress = {.fired = take_number(in, 8, UINT32_MAX)};
    progress.next[0] = take_number(in, 8, UINT64_MAX);
    progress.next[1] = take_number(in, 8, INT64_MAX);
    in->is_malformed |= (word & 0xff) >= TURN_STATES;
    if (!in->is_malformed) {
        atomic_store(&agenda->turns[number].word, word);
        agenda->turns[number].progress = progress;
    }
}

static pawl_status read_queue(entry_reader *in, db_agenda *agenda) {
    char name[NAME_BYTES];
    char type[NAME_BYTES];
    take_identifier(in, name);
    take_name(in, type);
    const uint32_t size = (uint32_t)take_number(in, 4, MAX_QUEUE_BYTES);
    const bool is_set_aside = take_number(in, 1, 1) != 0;
    const uint32_t count = take_name_count(in);
    in->is_malformed |= size == 0 || agenda->queue_count == MAX_AGENDA_QUEUES;
    if (in->is_malformed) {
        return PAWL_OK;
    }
    event_queue *queue = event_queue_create(agenda->os, name, type, size, count);
    PAWL_TRY(agenda_add_queue(agenda, queue));
    queue->is_set_aside = is_set_aside;
    for (uint32_t i = 0; i < count; i++) {
        take_identifier(in, queue->consumers[i].name);
    }
    return PAWL_OK;
}

static pawl_status read_events(entry_reader *in, const db_agenda *agenda) {
    const size_t number = take_index(in, agenda->queue_count);
    if (in->is_malformed) {
        return PAWL_OK;
    }
    event_queue *queue = agenda->queues[number];
    const uint64_t first = take_number(in, 8, bit(62));
    const uint64_t count = take_number(in, 4, UINT32_MAX);
    const uint8_t *events = take_bytes(in, count * queue->event_size);
    in->is_malformed |= first < queue->end;
    if (in->is_malformed) {
        return PAWL_OK;
    }
    if (first > queue->end) {
        queue->first = queue->end = first;
        for (uint32_t i = 0; i < queue->consumer_count; i++) {
            queue->consumers[i].position = first;
        }
    }
    const uint64_t held = queue->end - event_queue_oldest(queue) + count;
    if (held > queue->capacity) {
        PAWL_TRY(event_queue_reserve(agenda->os, queue, max_u64(held, 2 * queue->capacity)));
    }
    event_queue_append(queue, events, count);
    return PAWL_OK;
}

static void read_consumer(entry_reader *in, const db_agenda *agenda) {
    const size_t number = take_index(in, agenda->queue_count);
    if (in->is_malformed) {
        return;
    }
    event_queue *queue = agenda->queues[number];
    const size_t consumer = take_index(in, queue->consumer_count);
    const uint64_t position = take_number(in, 8, queue->end);
    const uint32_t failures = (uint32_t)take_number(in, 4, INT32_MAX);
    in->is_malformed |= position < queue->first;
    if (!in->is_malformed) {
        queue->consumers[consumer].position = position;
        queue->consumers[consumer].failures = failures;
    }
}

static pawl_status read_note(entry_reader *in, db_agenda *agenda) {
    const uint32_t slot = (uint32_t)take_number(in, 4, min_u64(agenda->notes.count, MAX_NOTES - 1));
    agenda_note note = {.kind = (note_kind)take_number(in, 1, NOTE_KINDS - 1)};
    for (size_t i = 0; i < NOTE_WORDS; i++) {
        note.words[i] = take_number(in, 8, UINT64_MAX);
    }
    return in->is_malformed ? PAWL_OK : notes_load(&agenda->notes, agenda->os, slot, &note);
}

static pawl_status read_entry(entry_reader *in, db_agenda *agenda) {
    switch (take_number(in, 1, UINT8_MAX)) {
    case JOURNAL_SCHEDULE:
        return read_schedule(in, agenda);
    case JOURNAL_QUEUE:
        return read_queue(in, agenda);
    case JOURNAL_EVENTS:
        return read_events(in, agenda);
    case JOURNAL_NOTE:
        return read_note(in, agenda);
    case JOURNAL_TURN:
        read_turn(in, agenda);
        return PAWL_OK;
    case JOURNAL_CONSUMER:
        read_consumer(in, agenda);
        return PAWL_OK;
    default:
        in->is_malformed = true;
        return PAWL_OK;
    }
}

/* Commits go on filling a queue of transitions, and the next seal appends only what they add. */
static void note_logged(event_queue *queue) {
    queue->logged_end = queue->end;
    for (uint32_t i = 0; i < queue->consumer_count; i++) {
        queue->consumers[i].logged_position = queue->consumers[i].position;
        queue->consumers[i].logged_failures = queue->consumers[i].failures;
    }
}

pawl_status journal_decode(db_agenda *agenda, const uint8_t *bytes, size_t size) {
    entry_reader in = {bytes, size, false};
    while (in.left > 0 && !in.is_malformed) {
        PAWL_TRY(read_entry(&in, agenda));
    }
    for (size_t i = 0; i < agenda->queue_count; i++) {
        event_queue *queue = agenda->queues[i];
        note_logged(queue);
        in.is_malformed |=
            (queue->end - event_queue_oldest(queue)) * queue->event_size > MAX_QUEUE_BYTES;
    }
    notes_finish_loading(&agenda->notes);
    agenda->journal_bytes = size;
    agenda->must_rewrite = false;
    return in.is_malformed ? FAIL(PAWL_CORRUPT, "the stored turns and events are malformed")
                           : PAWL_OK;
}
