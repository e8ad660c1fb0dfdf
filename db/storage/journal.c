/* Writes the agenda's journal. */
#include "db/storage/journal.h"

enum {
    ENTRY_BYTES =
        sizeof(record_header) + 40, /* the most that one takes without its names and events */
    NOTE_ENTRY_BYTES = sizeof(record_header) + 6 + NOTE_WORDS * sizeof(uint64_t),
    SLACK_BYTES = 16 << 10 /* of entries that are out of date, beyond as many as are not */
};

typedef struct entry_writer {
    uint8_t *at;
    uint8_t *header; /* of the entry's record */
    uint64_t offset; /* in the journal */
    bool is_bare;    /* the entries have no records round them */
} entry_writer;

static void put_bytes(entry_writer *out, const void *bytes, size_t size) {
    if (size > 0) {
        memcpy(out->at, bytes, size);
        out->at += size;
    }
}

static void put_number(entry_writer *out, uint64_t number, size_t size) {
    put_bytes(out, &number, size);
}

static void put_name(entry_writer *out, const char *name) {
    put_bytes(out, name, strlen(name) + 1);
}

static void begin_entry(entry_writer *out, uint8_t kind) {
    if (!out->is_bare) {
        out->header = out->at;
        out->at += sizeof(record_header);
    }
    put_number(out, kind, 1);
}

static void end_entry(entry_writer *out) {
    if (!out->is_bare) {
        const size_t size = (size_t)(out->at - out->header) - sizeof(record_header);
        (void)record_begin(out->header, STREAM_AGENDA, out->offset, size);
        out->offset += size;
    }
}

static void put_schedule(entry_writer *out, const db_agenda *agenda) {
    begin_entry(out, JOURNAL_SCHEDULE);
    put_number(out, agenda->turn_count, 4);
    for (uint32_t i = 0; i < agenda->turn_count; i++) {
        put_name(out, agenda->turns[i].name);
    }
    end_entry(out);
}

static void put_turn(entry_writer *out, uint32_t number, uint64_t word,
                     const firing_progress *progress) {
    begin_entry(out, JOURNAL_TURN);
    put_number(out, number, 4);
    put_number(out, word, 8);
    put_bytes(out, progress, sizeof *progress);
    end_entry(out);
}

static void put_queue(entry_writer *out, const event_queue *queue) {
    begin_entry(out, JOURNAL_QUEUE);
    put_name(out, queue->name);
    put_name(out, queue->type);
    put_number(out, queue->event_size, 4);
    put_number(out, queue->is_set_aside, 1);
    put_number(out, queue->consumer_count, 4);
    for (uint32_t i = 0; i < queue->consumer_count; i++) {
        put_name(out, queue->consumers[i].name);
    }
    end_entry(out);
}

static void put_events(entry_writer *out, size_t number, const event_queue *queue, uint64_t first) {
    begin_entry(out, JOURNAL_EVENTS);
    put_number(out, number, 4);
    put_number(out, first, 8);
    put_number(out, queue->end - first, 4);
    put_bytes(out, event_queue_at(queue, first), (queue->end - first) * queue->event_size);
    end_entry(out);
}

static void put_consumer(entry_writer *out, size_t queue, uint32_t number,
                         const event_consumer *consumer) {
    begin_entry(out, JOURNAL_CONSUMER);
    put_number(out, queue, 4);
    put_number(out, number, 4);
    put_number(out, consumer->position, 8);
    put_number(out, consumer->failures, 4);
    end_entry(out);
}

static void put_note(entry_writer *out, uint32_t slot, const agenda_note *note) {
    begin_entry(out, JOURNAL_NOTE);
    put_number(out, slot, 4);
    put_number(out, note->kind, 1);
    put_bytes(out, note->words, sizeof note->words);
    end_entry(out);
}

static size_t note_bytes(const db_agenda *agenda, bool is_whole) {
    return (size_t)(is_whole ? agenda->notes.count : agenda->notes.changed_count) *
           NOTE_ENTRY_BYTES;
}

/* Whether nothing waits in a queue, and no consumer has failed. */
static bool is_empty(const event_queue *queue) {
    bool has_none = event_queue_oldest(queue) == queue->end;
    for (uint32_t i = 0; i < queue->consumer_count; i++) {
        has_none &= queue->consumers[i].failures == 0;
    }
    return has_none;
}

static size_t schedule_bytes(const db_agenda *agenda, bool with_names) {
    return ENTRY_BYTES +
           (size_t)agenda->turn_count * (ENTRY_BYTES + (with_names ? (size_t)NAME_BYTES : 0));
}

/* The most that the queues' entries take: all of them if `is_whole`, and else those that the
 * journal lacks. */
static size_t queue_bytes(const db_agenda *agenda, bool is_whole) {
    size_t bytes = 0;
    for (size_t i = 0; i < agenda->queue_count; i++) {
        const event_queue *queue = agenda->queues[i];
        const uint64_t first = max_u64(event_queue_oldest(queue), is_whole ? 0 : queue->logged_end);
        bytes += (2 + (size_t)queue->consumer_count) * (ENTRY_BYTES + NAME_BYTES) +
                 (queue->end - first) * queue->event_size;
    }
    return bytes;
}

static size_t whole_bytes(const db_agenda *agenda) {
    return queue_bytes(agenda, true) + schedule_bytes(agenda, true) + note_bytes(agenda, true);
}

/* Whether a consumer would find anything else after a restart from the journal as it is. */
static bool queues_have_news(const db_agenda *agenda) {
    for (size_t i = 0; i < agenda->queue_count; i++) {
        const event_queue *queue = agenda->queues[i];
        if (is_empty(queue) && queue->is_logged_empty) {
            continue;
        }
        bool has_news = queue->logged_end != queue->end;
        for (const event_consumer *consumer = queue->consumers;
             consumer < queue->consumers + queue->consumer_count; consumer++) {
            has_news |= consumer->position != consumer->logged_position ||
                        consumer->failures != consumer->logged_failures;
        }
        if (has_news) {
            return true;
        }
    }
    return false;
}

size_t journal_prepare(db_agenda *agenda, bool with_turns) {
    const bool has_new_notes = agenda->notes.changed_count > 0;
    if (LIKELY(!agenda->has_new_events && !agenda->must_rewrite && !with_turns && !has_new_notes)) {
        return 0;
    }
    agenda->has_new_events = agenda->has_new_events && queues_have_news(agenda);
    if (agenda->has_new_events || with_turns || has_new_notes) {
        agenda->must_rewrite |= agenda->journal_bytes > SLACK_BYTES &&
                                agenda->journal_bytes - SLACK_BYTES > 2 * whole_bytes(agenda);
    }
    /* A rewrite also zeroes what was after its end. */
    const size_t tail_bytes =
        agenda->must_rewrite ? (agenda->journal_bytes / MAX_ZERO_BYTES + 1) * sizeof(record_header)
                             : 0;
    return tail_bytes + note_bytes(agenda, agenda->must_rewrite) +
           (agenda->has_new_events || agenda->must_rewrite
                ? queue_bytes(agenda, agenda->must_rewrite)
                : 0) +
           (with_turns ? schedule_bytes(agenda, agenda->must_rewrite || !agenda->has_logged_turns)
                       : 0);
}

/* Turns end without the lock too, so a single pass could see a system's end and miss that of one
 * before it. A pass that finds no change has seen them all at one moment. */
static void look_at_turns(db_agenda *agenda) {
    for (bool has_changed = true; has_changed;) {
        has_changed = false;
        for (uint32_t i = 0; i < agenda->turn_count; i++) {
            turn_record *turn = &agenda->turns[i];

            const uint64_t word = atomic_load_explicit(&turn->word, memory_order_acquire);
            has_changed |= word != turn->seen_word;
            turn->seen_word = word;
        }
    }
}

static void log_turns(entry_writer *out, db_agenda *agenda) {
    const bool is_new = !agenda->has_logged_turns;
    if (is_new) {
        put_schedule(out, agenda);
    }
    look_at_turns(agenda);
    for (uint32_t i = 0; i < agenda->turn_count; i++) {
        turn_record *turn = &agenda->turns[i];
        const uint64_t word = turn->seen_word;
        if (is_new || word != turn->logged_word || turn->progress.fired != turn->logged_fired) {
            put_turn(out, i, word, &turn->progress);
            turn->logged_word = word;
            turn->logged_fired = turn->progress.fired;
        }
    }
    agenda->has_logged_turns = true;
}

static void log_queue(entry_writer *out, size_t number, event_queue *queue, bool is_new) {
    const bool was_empty = queue->is_logged_empty;
    queue->is_logged_empty = is_empty(queue);
    if (is_new) {
        put_queue(out, queue);
    } else if (was_empty && queue->is_logged_empty) {
        return;
    }
    if (is_new || queue->logged_end != queue->end) {
        put_events(out, number, queue,
                   max_u64(event_queue_oldest(queue), is_new ? 0 : queue->logged_end));
        queue->logged_end = queue->end;
    }
    for (uint32_t i = 0; i < queue->consumer_count; i++) {
        event_consumer *consumer = &queue->consumers[i];
        if (is_new || consumer->position != consumer->logged_position ||
            consumer->failures != consumer->logged_failures) {
            put_consumer(out, number, i, consumer);
            consumer->logged_position = consumer->position;
            consumer->logged_failures = consumer->failures;
        }
    }
}

static void log_notes(entry_writer *out, note_list *notes, bool rewrites) {
    while (notes->changed_count > 0) {
        const uint32_t number = notes_take_changed(notes);
        note_slot *slot = &notes->slots[number];
        const bool is_free = slot->note.kind == NOTE_FREE;
        if (!rewrites && !(is_free && slot->is_logged_free)) {
            put_note(out, number, &slot->note);
        }
        slot->is_logged_free = is_free;
    }
    for (uint32_t i = 0; rewrites && i < notes->count; i++) {
        put_note(out, i, &notes->slots[i].note);
    }
}

uint8_t *journal_put_records(db_agenda *agenda, bool with_turns, uint8_t *at) {
    const bool rewrites = agenda->must_rewrite;
    entry_writer out = {at, at, rewrites ? 0 : agenda->journal_bytes, false};
    agenda->has_logged_turns &= !rewrites;
    for (size_t i = 0; (rewrites || agenda->has_new_events) && i < agenda->queue_count; i++) {
        log_queue(&out, i, agenda->queues[i], rewrites);
    }
    log_notes(&out, &agenda->notes, rewrites);
    if (with_turns) {
        log_turns(&out, agenda);
    }
    for (uint64_t offset = out.offset; offset < agenda->journal_bytes; offset += MAX_ZERO_BYTES) {
        out.at = record_begin(out.at, STREAM_AGENDA, offset,
                              min_u64(agenda->journal_bytes - offset, MAX_ZERO_BYTES) |
                                  RECORD_OF_ZEROES);
    }
    agenda->journal_bytes = out.offset;
    agenda->has_new_events = agenda->must_rewrite = false;
    return out.at;
}

pawl_status journal_encode(const db_agenda *agenda, byte_buffer *bytes) {
    entry_writer out = {.is_bare = true,
                        .at = buffer_extend(agenda->os, bytes, whole_bytes(agenda))};
    if (out.at == NULL) {
        return PAWL_NO_MEMORY;
    }
    for (size_t i = 0; i < agenda->queue_count; i++) {
        const event_queue *queue = agenda->queues[i];
        put_queue(&out, queue);
        put_events(&out, i, queue, event_queue_oldest(queue));
        for (uint32_t k = 0; k < queue->consumer_count; k++) {
            put_consumer(&out, i, k, &queue->consumers[k]);
        }
    }
    for (uint32_t i = 0; i < agenda->notes.count; i++) {
        put_note(&out, i, &agenda->notes.slots[i].note);
    }
    if (agenda->turn_count > 0) {
        put_schedule(&out, agenda);
    }
    for (uint32_t i = 0; i < agenda->turn_count; i++) {
        put_turn(&out, i, atomic_load(&agenda->turns[i].word), &agenda->turns[i].progress);
    }
    bytes->size = (size_t)(out.at - bytes->data);
    return PAWL_OK;
}
