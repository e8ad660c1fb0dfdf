#include "rows.h"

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

void rows_remove(rows *table, pawl_entity entity) {
    const uint64_t number = hash_map_get(&table->numbers, entity.id);
    const row *last = rows_at(table, table->count - 1);
    hash_map_claim(&table->numbers, last->shown.entity.id)->value = number;
    hash_map_remove(&table->numbers, entity.id);
    memmove(rows_at(table, number - 1), last, table->row_bytes);
    table->count--;
    table->memory.end -= table->row_bytes;
}

void rows_release(rows *table) {
    buffer_free(&table->memory);
    hash_map_release(&table->numbers, NULL);
}
