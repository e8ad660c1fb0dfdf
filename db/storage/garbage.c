#include "db/storage/garbage.h"

void spare_release_all(spare_list *spares, const os_table *os) {
    while (spares->first != NULL) {
        memory_release(os, spare_take(spares));
    }
}

void garbage_retire(garbage_queue *queue, garbage *item, size_t bytes, spare_list *home) {
    ASSERT_LOCKED(queue->lock);
    queue->bytes += bytes;
    *item = (garbage){NULL, home, atomic_load_explicit(queue->tsn, memory_order_relaxed), bytes};
    *(queue->first != NULL ? &queue->last->next : &queue->first) = item;
    queue->last = item;
}

void garbage_collect(garbage_queue *queue, uint64_t oldest_snapshot) {
    ASSERT_LOCKED(queue->lock);
    while (queue->first != NULL && queue->first->tsn < oldest_snapshot) {
        garbage *item = queue->first;
        queue->first = item->next;
        queue->bytes -= item->bytes;
        if (item->home != NULL && item->home->count < item->home->limit) {
            spare_put(item->home, item);
        } else {
            memory_release(queue->os, item);
        }
    }
}

void garbage_check_invariants(const garbage_queue *queue) {
    ASSERT_LOCKED(queue->lock);
    uint64_t bytes = 0;
    for (const garbage *item = queue->first; item != NULL; item = item->next) {
        ASSERT(item->next != NULL ? item->tsn <= item->next->tsn : item == queue->last);
        bytes += item->bytes;
    }
    ASSERT(bytes == queue->bytes);
}
