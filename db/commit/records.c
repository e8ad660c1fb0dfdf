/* Turns a commit into records for the log. */
#include "db/commit/steps.h"

size_t commit_record_bound(const staged_row *row) {
    const schema_archetype *archetype = row->table->archetype;
    const size_t state_bytes = sizeof(record_header) + sizeof(uint64_t);
    if (row->spawned) {
        return 2 * state_bytes + archetype->column_count * sizeof(record_header) +
               archetype->stored_row_bytes;
    }
    size_t bytes = row->revives ? 2 * state_bytes : state_bytes;
    for (uint64_t columns = row->written; columns != 0;) {
        bytes += sizeof(record_header) + archetype->columns[take_bit(&columns)].size;
    }
    return bytes;
}

/* The image that commit_open_rows has written to. */
static const uint8_t *written_bytes(const pawl_txn *txn, const db_page *page, uint32_t row) {
    const page_draft *draft = txn != NULL ? txn_draft(txn, page, row) : NULL;
    return draft != NULL ? draft->after->bytes : page_bytes_at(page, NO_SNAPSHOT);
}

/* Spawns that lie side by side go in as columns, straight from their pages. */
OUT_OF_LINE static uint8_t *put_spawns(const pawl_txn *txn, uint8_t *at, staged_row *const *spawns,
                                       size_t count) {
    const staged_row *first = spawns[0];
    const schema_archetype *archetype = first->table->archetype;
    const uint64_t slot = slot_of(first);
    at = record_put(at, stream_of(archetype, COLUMN_IDS), slot, count, sizeof(pawl_entity),
                    &block_ids(first->block)[first->row]);
    const size_t mask_bytes = enabled_bytes(archetype);
    at = record_begin(at, stream_of(archetype, COLUMN_ENABLED), slot * mask_bytes,
                      count * mask_bytes);
    for (size_t i = 0; i < count; i++) {
        for (size_t byte = 0; byte < mask_bytes; byte++) {
            *at++ = (uint8_t)(spawns[i]->enabled >> 8 * byte);
        }
    }
    for (uint32_t column = 0; column < archetype->column_count; column++) {
        const db_page *values = &first->block->pages[column];
        if (is_stored(archetype->columns[column].component)) {
            at = record_put(at, stream_of(archetype, column), slot, count, values->size,
                            written_bytes(txn, values, first->row) +
                                (size_t)first->row * values->size);
        }
    }
    return at;
}

/* Writes a record for each stretch of a value that has changed. Stretches are further apart than a
 * header is long, so they take no more room than one record of the whole value. */
OUT_OF_LINE static uint8_t *put_differences(const pawl_txn *txn, uint8_t *at, const staged_row *row,
                                            const staged_column *staged) {
    const db_page *page = &row->block->pages[staged->column];
    const uint8_t *before = resident_value(txn, page, row->row);
    const uint32_t stream = stream_of(row->table->archetype, staged->column);
    for (size_t from = 0, end = 0;
         (from = bytes_find_difference(staged->value, before, end, page->size)) < page->size;) {
        end = bytes_find_agreement(staged->value, before, from, page->size, sizeof(record_header));
        at = record_put(at, stream, (uint64_t)slot_of(row) * page->size + from, end - from, 1,
                        staged->value + from);
    }
    return at;
}

static uint8_t *put_change(const pawl_txn *txn, uint8_t *at, const staged_row *row) {
    const schema_archetype *archetype = row->table->archetype;
    if (row->destroyed) {
        const pawl_entity none = {0};
        return record_put(at, stream_of(archetype, COLUMN_IDS), slot_of(row), 1, sizeof none,
                          &none);
    }
    if (UNLIKELY(row->revives)) {
        at = record_put(at, stream_of(archetype, COLUMN_IDS), slot_of(row), 1, sizeof row->entity,
                        &row->entity);
    }
    if ((row->enabled | row->disabled) != 0) {
        const row_state *state = version_state(version_newest(&row->block->identity, row->row));
        at = record_put(at, stream_of(archetype, COLUMN_ENABLED), slot_of(row), 1,
                        enabled_bytes(archetype), &state->enabled);
    }
    for (const staged_column *staged = row->columns; staged != NULL; staged = staged->next) {
        const size_t size = archetype->columns[staged->column].size;
        if (UNLIKELY(row->block->pages[staged->column].is_transient)) {
            continue;
        }
        at = size <= sizeof(record_header) || row->revives
                 ? record_put(at, stream_of(archetype, staged->column), slot_of(row), 1, size,
                              staged->value)
                 : put_differences(txn, at, row, staged);
    }
    return at;
}

uint8_t *commit_put_records(const pawl_txn *txn, staged_row *const *rows, size_t row_count,
                            uint8_t *at) {
    for (size_t i = 0, count = 1; i < row_count; i += count) {
        count = 1;
        if (!rows[i]->spawned) {
            at = put_change(txn, at, rows[i]);
        } else if (!rows[i]->destroyed) {
            while (i + count < row_count && rows[i + count]->spawned &&
                   rows[i + count]->block == rows[i]->block &&
                   rows[i + count]->row == rows[i]->row + count) {
                count++;
            }
            at = put_spawns(txn, at, &rows[i], count);
        }
    }
    return at;
}
