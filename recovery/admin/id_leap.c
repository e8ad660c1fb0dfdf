#include "recovery/admin/id_leap.h"

#include "db/storage/journal.h"

/* A leap is from 2^bits to twice that. An archetype's lane has 2^51 ids. Clients have 2^43, of
 * which each opening of a hub reserves 2^21. */
enum { ENTITY_LEAP_BITS = 36, CLIENT_LEAP_BITS = 34 };

/* Stops at `end`, where a world refuses to issue more ids. */
static uint64_t leap(const os_table *os, uint64_t from, uint32_t bits, uint64_t end) {
    return min_u64(min_u64(from, end) + bit(bits) + (os->random(os) & low_bits(bits)), end);
}

static void leap_entity_ids(world_source *source) {
    for (uint32_t i = 0; i < source->schema.archetype_count; i++) {
        for (id_lane lane = 0; lane < LANE_COUNT; lane++) {
            uint64_t *last = &source->registers[sequence_register(i, lane)];
            *last = leap(source->image.os, *last, ENTITY_LEAP_BITS, ID_MAX_SEQUENCE);
        }
    }
}

/* A world without the note gets one, because its first hub may have opened in the lost commits. */
static pawl_status leap_client_ids(db_agenda *agenda) {
    note_list *notes = &agenda->notes;
    uint32_t slot = 0;
    while (slot < notes->count && notes->slots[slot].note.kind != NOTE_CLIENT_IDS) {
        slot++;
    }
    if (slot == notes->count) {
        PAWL_TRY(notes_add(notes, agenda->os, &(agenda_note){.kind = NOTE_CLIENT_IDS}, &slot));
    }
    uint64_t *unreached = &notes_change(notes, slot)->words[0];
    *unreached = leap(agenda->os, *unreached, CLIENT_LEAP_BITS, INT64_MAX);
    return PAWL_OK;
}

static pawl_status encode_new_agenda(world_source *source, byte_buffer *journal) {
    db_agenda agenda = {.os = source->image.os};
    pawl_status status = image_blame(&source->image, source_read_agenda(source, &agenda));
    if (status == PAWL_OK) {
        status = leap_client_ids(&agenda);
    }
    if (status == PAWL_OK) {
        status = journal_encode(&agenda, journal);
    }
    agenda_release(&agenda);
    return status;
}

/* Copies the world without its agenda, and then adds the new one. */
static pawl_status copy_with_agenda(world_source *source, migration *plan, draft *into,
                                    const byte_buffer *journal, progress *meter) {
    const uint64_t size = journal->size;
    source->registers[REGISTER_AGENDA_BYTES] = 0;
    PAWL_TRY(copy_world(source, plan, into, meter));
    PAWL_TRY(draft_put(into, STREAM_AGENDA, 0, journal->data, size));
    PAWL_TRY(
        draft_put(into, STREAM_REGISTERS, REGISTER_AGENDA_BYTES * sizeof size, &size, sizeof size));
    return draft_finish(into);
}

pawl_status copy_world_with_id_leap(world_source *source, migration *plan, draft *into,
                                    progress *meter) {
    byte_buffer journal = {0};
    leap_entity_ids(source);
    pawl_status status = encode_new_agenda(source, &journal);
    if (status == PAWL_OK) {
        status = copy_with_agenda(source, plan, into, &journal, meter);
    }
    buffer_release(source->image.os, &journal);
    return status;
}
