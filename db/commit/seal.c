#include "db/commit/seal.h"

#include "db/storage/journal.h"
#include "db/storage/marks.h"

OUT_OF_LINE static size_t page_record_bytes(const db_page *dirty) {
    size_t bytes = 0;
    for (uint32_t end = 0, row = 0; (row = row_bits_find(dirty->dirty, end, true)) < BLOCK_ROWS;) {
        end = row_bits_find(dirty->dirty, row, false);
        bytes += sizeof(record_header) + (size_t)(end - row) * dirty->size;
    }
    return bytes;
}

OUT_OF_LINE static uint8_t *put_page(const wal *log, uint8_t *at, db_page *dirty) {
    const uint32_t stream = stream_of(dirty->block->table->archetype, dirty->column);
    const uint64_t first_slot = dirty->first_slot;
    for (uint32_t end = 0, row = 0; (row = row_bits_find(dirty->dirty, end, true)) < BLOCK_ROWS;) {
        end = row_bits_find(dirty->dirty, row, false);
        at = record_put(at, stream, first_slot + row, end - row, dirty->size,
                        page_value(dirty, row));
    }
    memset(dirty->dirty, 0, sizeof dirty->dirty);
    if (dirty->is_paged) {
        pager_note_write(dirty, wal_appended_bytes(log));
    }
    atomic_store_explicit(&dirty->listed, false, memory_order_release);
    return at;
}

OUT_OF_LINE static void note_sequences(db_sealer *sealer) {
    db_storage *storage = &sealer->world->storage;
    atomic_store(&storage->sequences_changed, false);
    for (uint32_t word = 0; word * 64 < storage->schema->archetype_count; word++) {
        _Atomic uint64_t *changed = &storage->new_sequences[word];
        for (uint64_t left = atomic_load(changed) != 0 ? atomic_exchange(changed, 0) : 0;
             left != 0;) {
            const uint32_t number = word * 64 + take_bit(&left);
            for (id_lane lane = 0; lane < LANE_COUNT; lane++) {
                register_set(&sealer->registers, sequence_register(number, lane),
                             atomic_load(&storage->tables[number].last_sequence[lane]));
            }
        }
    }
    sealer->has_news = true;
}

OUT_OF_LINE static void note_cut(db_sealer *sealer) {
    db_registers *registers = &sealer->registers;
    register_set(registers, REGISTER_CUT_TICKS, registers->values[REGISTER_TICKS_BEGUN]);
    register_set(registers, REGISTER_CUT_DELTA, (uint64_t)sealer->delta_ns);
    register_set(registers, REGISTER_CUT_WALL, (uint64_t)sealer->wall_ns);
    sealer->has_news = true;
}

/* The turns of a cut tick are in the journal already, unless that starts afresh. */
static bool takes_turns(const db_sealer *sealer) {
    return sealer->phase == IN_TICK ||
           (sealer->phase == CUT_TICK &&
            (sealer->agenda.must_rewrite || sealer->agenda.has_new_events ||
             sealer->agenda.notes.changed_count > 0));
}

size_t seal_prepare(db_sealer *sealer) {
    db_storage *storage = &sealer->world->storage;
    ASSERT(sealer->logged_command_bytes <= sealer->commands.size);
    if (UNLIKELY(atomic_load(&storage->sequences_changed))) {
        note_sequences(sealer);
    }
    if (UNLIKELY(sealer->phase == IN_TICK)) {
        note_cut(sealer);
    }
    register_set(&sealer->registers, REGISTER_COMMAND_BYTES, sealer->commands.size);
    size_t bytes = registers_record_bytes(&sealer->registers) +
                   commands_record_bound(sealer->commands.size - sealer->logged_command_bytes);
    for (const db_page *dirty = storage->dirty_pages; dirty != NULL; dirty = dirty->next_dirty) {
        bytes += page_record_bytes(dirty);
    }
    if (UNLIKELY(storage->heap_pager.freed.size > 0)) {
        bytes += heap_prepare_clearings(storage);
    }
    sealer->journal_room = journal_prepare(&sealer->agenda, takes_turns(sealer));
    sealer->has_news |= sealer->journal_room > 0 || storage->dirty_pages != NULL;
    /* With room for the journal's size, which is known only once it is written. */
    return bytes + sealer->journal_room + sizeof(record_header) + sizeof(uint64_t);
}

uint8_t *seal_put_dirty(db_sealer *sealer, uint8_t *at) {
    db_world *world = sealer->world;
    while (UNLIKELY(world->storage.dirty_pages != NULL)) {
        db_page *dirty = world->storage.dirty_pages;
        world->storage.dirty_pages = dirty->next_dirty;
        at = put_page(world->log, at, dirty);
        sealer->in_place_end = wal_appended_bytes(world->log) + 1;
    }
    return at;
}

uint8_t *seal_put(db_sealer *sealer, uint8_t *at) {
    db_registers *registers = &sealer->registers;
    ASSERT(registers->values[REGISTER_COMMAND_BYTES] == sealer->commands.size);
    at = seal_put_dirty(sealer, at);
    if (UNLIKELY(sealer->world->storage.heap_pager.cleared_count > 0)) {
        at = heap_put_clearings(&sealer->world->storage, at);
    }
    if (UNLIKELY(sealer->journal_room > 0)) {
        at = journal_put_records(&sealer->agenda, takes_turns(sealer), at);
        register_set(registers, REGISTER_AGENDA_BYTES, sealer->agenda.journal_bytes);
    }
    at = registers_put_records(registers, at);
    if (UNLIKELY(sealer->logged_command_bytes < sealer->commands.size)) {
        at = commands_put_records(&sealer->world->schema, &sealer->commands,
                                  sealer->logged_command_bytes, at);
        sealer->logged_command_bytes = sealer->commands.size;
    }
    sealer->logged_ticks = registers->values[REGISTER_TICKS_FENCED];
    return at;
}

wal_point seal_append(const db_sealer *sealer, size_t size, uint64_t tsn, wal_urgency urgency) {
    wal *log = sealer->world->log;
    return UNLIKELY(sealer->phase == IN_TICK)
               ? wal_append_cut(log, size, tsn, sealer->logged_ticks, urgency)
               : wal_append(log, size, tsn, sealer->logged_ticks, urgency);
}

pawl_status seal_now(db_sealer *sealer, wal_urgency urgency, wal_point *point) {
    db_world *world = sealer->world;
    const uint64_t tsn = atomic_load(&world->mvcc.tsn);
    uint8_t *space = NULL;
    PAWL_TRY(wal_reserve(world->log, seal_prepare(sealer) + MAX_MARK_BYTES, true, &space));
    uint8_t *end = seal_put(sealer, space);
    if (end > space || !wal_has_sealed(world->log, wal_appended_bytes(world->log))) {
        end =
            mark_put_seal(end, tsn, world->os->wall_ns(world->os), sealer->phase != BETWEEN_TICKS);
    }
    *point = seal_append(sealer, (size_t)(end - space), tsn, urgency);
    return PAWL_OK;
}
