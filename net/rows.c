#include "rows.h"

#include <stdlib.h>
#include <string.h>

row *rows_find(const rows *table, pawl_entity entity) {
    const uint64_t number = hash_map_get(&table->numbers, entity.id);
    return number != 0 ? rows_at(table, number - 1) : NULL;
}

row *rows_add(rows *table, pawl_entity entity) {
    if (!hash_map_reserve(&table->numbers, NULL, table->count + 1)) {
        return NULL;
    }
    row *added = (row *)buffer_room(&table->memory, table->row_bytes);
    if (added != NULL) {
        memset(added, 0, table->row_bytes);
        added->shown.entity = entity;
        table->memory.end += table->row_bytes;
        hash_map_claim(&table->numbers, entity.id)->value = ++table->count;
    }
    return added;
}

bool rows_resize_contents(rows *table, held_contents *held, size_t capacity) {
    uint8_t *bytes = NULL;
    if (capacity == 0) {
        free(held->bytes);
    } else if ((bytes = realloc(held->bytes, capacity)) == NULL) {
        return false;
    }
    table->contents_bytes += capacity - held->capacity;
    *held = (held_contents){bytes, capacity > 0 ? held->size : 0, (uint32_t)capacity};
    return true;
}

static void release_contents(rows *table, const row *emptied) {
    for (size_t i = 0; i < table->unbounded_count; i++) {
        (void)rows_resize_contents(table, &row_contents(table, emptied)[i], 0);
    }
}

static void swap_rows(rows *table, size_t first, size_t second) {
    uint8_t *a = (uint8_t *)rows_at(table, first);
    uint8_t *b = (uint8_t *)rows_at(table, second);
    for (size_t at = 0; at < table->row_bytes; at++) {
        const uint8_t byte = a[at];
        a[at] = b[at];
        b[at] = byte;
    }
    hash_map_claim(&table->numbers, rows_at(table, first)->shown.entity.id)->value = first + 1;
    hash_map_claim(&table->numbers, rows_at(table, second)->shown.entity.id)->value = second + 1;
}

void rows_arrange(rows *table, reader ids) {
    for (size_t placed = 0; ids.left > 0;) {
        const uint64_t number =
            hash_map_get(&table->numbers, read_number(&ids, sizeof(pawl_entity)));
        if (number > placed + 1) {
            swap_rows(table, placed, number - 1);
        }
        placed += number > placed;
    }
}

void rows_remove(rows *table, pawl_entity entity) {
    const uint64_t number = hash_map_get(&table->numbers, entity.id);
    const row *last = rows_at(table, table->count - 1);
    release_contents(table, rows_at(table, number - 1));
    hash_map_claim(&table->numbers, last->shown.entity.id)->value = number;
    hash_map_remove(&table->numbers, entity.id);
    memmove(rows_at(table, number - 1), last, table->row_bytes);
    table->count--;
    table->memory.end -= table->row_bytes;
}

void rows_release(rows *table) {
    for (size_t i = 0; i < table->count; i++) {
        release_contents(table, rows_at(table, i));
    }
    buffer_free(&table->memory);
    hash_map_release(&table->numbers, NULL);
}
