/* The public calls of accessor.h. A system that owns what it reads takes a short way to the page.
 * Anything else goes the way of a read by name, and gets a copy. */
#include "db/txn/accessor.h"

#include "db/schema/values.h"
#include "db/txn/by_id.h"
#include "db/txn/loans.h"
#include "db/txn/modes.h"

#include <pawl/accessor.h>

/* How many entities a batch looks ahead, for the entity map and for the values. */
enum { MAP_AHEAD = 16, VALUE_AHEAD = 8 };

enum { KNOWN_PAGES = 1024, CALLS_BEFORE_KNOWING = 256 };

/* A page that has no versions, and that the short way has been to. */
typedef struct known_page {
    uint64_t epoch; /* the transaction's `page_epoch` then */
    uint32_t tag;   /* what its place in the table leaves open of its archetype and block */
    bool is_full;
    bool has_draft;
    bool is_writable;     /* through that draft, without a loan */
    const uint8_t *bytes; /* without what the draft has changed */
    const db_page *page;
} known_page;

struct pawl_accessor {
    pawl_txn *txn;
    known_page *known; /* null until it has been used enough */
    uint32_t calls;
    const schema_component *component;
    /* The component's size if the short way is open, for reading and for writing; or else a size
     * that no call has. */
    size_t read_size;
    size_t write_size;
    bool is_open;
    struct pawl_accessor *next;
};

static pawl_status open_accessor(pawl_txn *txn, const char *name, size_t size,
                                 pawl_accessor **opened) {
    const schema_component *component = NULL;
    PAWL_TRY(txn_find_component(txn, name, &component));
    PAWL_TRY(value_check_size(component, size));
    PAWL_TRY(txn_check_access(txn, component, false));
    pawl_accessor *accessor = txn->accessors;
    while (accessor != NULL && accessor->component != component) {
        accessor = accessor->next;
    }
    if (accessor != NULL) {
        *opened = accessor;
        return PAWL_OK;
    }
    /* An accessor keeps its component, so that one which is used after its end reads no other. */
    pawl_accessor **link = &txn->spare_accessors;
    while (*link != NULL && (*link)->component != component) {
        link = &(*link)->next;
    }
    accessor = *link != NULL ? *link : memory_zeroed(txn->world->os, sizeof *accessor);
    if (accessor == NULL) {
        return FAIL_MEMORY();
    }
    *link = accessor->next;
    const bool is_direct = txn->role == TXN_SYSTEM && txn->world->storage.pager.budget_bytes == 0 &&
                           component->storage != PAWL_COMMIT_ONLY &&
                           !txn_needs_lock(txn, component);
    const bool may_draft = is_direct && !txn->grant->is_parallel &&
                           bits_have(txn->grant->declared.write, component->number);
    *accessor = (pawl_accessor){.txn = txn,
                                .known = accessor->known,
                                .component = component,
                                .read_size = is_direct ? size : SIZE_MAX,
                                .write_size = may_draft ? size : SIZE_MAX,
                                .is_open = true,
                                .next = txn->accessors};
    txn->page_epoch++;
    *opened = txn->accessors = accessor;
    return PAWL_OK;
}

pawl_status pawl_accessor_open(pawl_txn *txn, const char *component, size_t size,
                               pawl_accessor **accessor) {
    REQUIRE(accessor);
    *accessor = NULL;
    PAWL_TRY(txn_enter(txn));
    return txn_leave(txn, open_accessor(txn, component, size, accessor));
}

OUT_OF_LINE void accessors_close(pawl_txn *txn) {
    while (txn->accessors != NULL) {
        pawl_accessor *closed = txn->accessors;
        txn->accessors = closed->next;
        closed->is_open = false;
        closed->read_size = closed->write_size = SIZE_MAX;
        closed->next = txn->spare_accessors;
        txn->spare_accessors = closed;
    }
    buffer_clear(txn->world->os, &txn->loans);
    txn->loans_taken = 0;
}

void accessors_free(pawl_txn *txn) {
    while (txn->spare_accessors != NULL) {
        pawl_accessor *freed = txn->spare_accessors;
        txn->spare_accessors = freed->next;
        memory_release(txn->world->os, freed->known);
        memory_release(txn->world->os, freed);
    }
    buffer_release(txn->world->os, &txn->loans);
}

static pawl_status enter(const pawl_accessor *accessor, size_t size) {
    REQUIRE(accessor);
    PAWL_TRY(txn_check_thread(accessor->txn));
    if (!accessor->is_open) {
        return FAIL(PAWL_MISUSE,
                    "the accessor has ended; open it again in each transaction or body");
    }
    PAWL_TRY(value_check_size(accessor->component, size));
    return txn_enter(accessor->txn);
}

static pawl_status lend_copy(const pawl_accessor *accessor, pawl_entity entity,
                             const void **value) {
    pawl_txn *txn = accessor->txn;
    row_ref ref;
    uint32_t column = 0;
    void *copy = NULL;
    PAWL_TRY(by_id_find_enabled(txn, entity, accessor->component, &ref, &column));
    PAWL_TRY(write_set_allocate_value(&txn->writes, 0, accessor->component->size, &copy));
    PAWL_TRY(by_id_copy(txn, &ref, column, copy));
    *value = copy;
    return PAWL_OK;
}

static pawl_status lend_for_writing(const pawl_accessor *accessor, pawl_entity entity,
                                    void **value) {
    enum { SMALL_BYTES = 256 };
    pawl_txn *txn = accessor->txn;
    row_ref ref;
    uint32_t column = 0;
    uint8_t small[SMALL_BYTES];
    PAWL_TRY(txn_check_access(txn, accessor->component, true));
    PAWL_TRY(by_id_find_enabled(txn, entity, accessor->component, &ref, &column));
    const size_t size = accessor->component->size;
    uint8_t *current = size <= SMALL_BYTES ? small : memory_allocate(txn->world->os, size);
    pawl_status status = current != NULL ? by_id_copy(txn, &ref, column, current) : FAIL_MEMORY();
    if (status == PAWL_OK) {
        status = loan_take(txn, &ref, column, current, value);
    }
    if (current != small) {
        memory_release(txn->world->os, current);
    }
    return status;
}

/* Does what by_id_plain_page does, for an attachable component too. */
static inline const db_page *find_plain_page(pawl_txn *txn, pawl_entity entity,
                                             const schema_component *component, uint32_t *row) {
    row_ref host;
    if (LIKELY(!component->is_attachable)) {
        return by_id_plain_page(txn, entity, component, row);
    }
    return row_locate(txn, entity, &host)
               ? side_plain_page(txn, side_table(&txn->world->storage, component), entity, row)
               : NULL;
}

/* Returns null where the short way is closed. It lends nothing that a later write could change,
 * since whether that is drafted follows from no stored state. A row version has no more alignment
 * than a word. */
static inline const void *get_directly(pawl_txn *txn, const schema_component *component,
                                       pawl_entity entity) {
    uint32_t row = 0;
    const db_page *page = find_plain_page(txn, entity, component, &row);
    if (UNLIKELY(page == NULL || txn->reads.is_kept)) {
        return NULL;
    }
    const page_draft *draft = txn_draft(txn, page, row);
    if (draft != NULL) {
        return bits_have(draft->touched, row) ? NULL
                                              : draft->before->bytes + (size_t)row * page->size;
    }
    const uint8_t *value = resident_value(txn, page, row);
    return LIKELY(!page_has_versions(page)) || (uintptr_t)value % alignment_for(page->size) == 0
               ? value
               : NULL;
}

static inline void *get_drafted(pawl_txn *txn, const schema_component *component,
                                pawl_entity entity) {
    uint32_t row = 0;
    const db_page *page = find_plain_page(txn, entity, component, &row);
    page_draft *draft =
        page != NULL ? atomic_load_explicit(&page->draft, memory_order_relaxed) : NULL;
    if (UNLIKELY(draft == NULL ||
                 atomic_load_explicit(&draft->filled, memory_order_relaxed) != ALL_CLUSTERS ||
                 !page_is_plain(page, component) || txn->undo.depth > 0 || txn->in_predicate ||
                 txn->reads.is_kept)) {
        return NULL;
    }
    txn->changes++;
    bits_add(draft->touched, row);
    return draft->after->bytes + (size_t)row * page->size;
}

static inline known_page *known_place(const pawl_accessor *accessor, pawl_entity entity,
                                      uint32_t slot, uint32_t *tag) {
    const uint32_t block = slot / BLOCK_ROWS;
    *tag = block / KNOWN_PAGES * PAWL_MAX_ARCHETYPES + id_archetype(entity);
    return &accessor->known[(block + id_archetype(entity) * 37) % KNOWN_PAGES];
}

/* Returns the page of a row that is enabled in it, if the accessor knows that page; or null. */
static inline const known_page *find_known(const pawl_accessor *accessor, pawl_entity entity,
                                           uint32_t *row) {
    const pawl_txn *txn = accessor->txn;
    if (UNLIKELY(accessor->known == NULL ||
                 (txn->writes.count | txn->was_overtaken | txn->reads.is_kept) != 0)) {
        return NULL;
    }
    uint32_t tag = 0;
    const uint32_t slot = entity_map_find(&txn->world->storage.entities, entity);
    const known_page *known = known_place(accessor, entity, slot, &tag);
    *row = slot % BLOCK_ROWS;
    return LIKELY(known->epoch == txn->page_epoch && known->tag == tag && slot != NO_SLOT &&
                  (known->is_full || page_is_enabled(known->page, *row)))
               ? known
               : NULL;
}

/* Remembers the page of an entity that the short way has found. */
static void get_to_know(pawl_accessor *accessor, pawl_entity entity) {
    pawl_txn *txn = accessor->txn;
    if (txn->writes.count > 0 || accessor->component->is_attachable ||
        (accessor->known == NULL &&
         (++accessor->calls != CALLS_BEFORE_KNOWING ||
          (accessor->known = memory_zeroed(txn->world->os, KNOWN_PAGES * sizeof(known_page))) ==
              NULL))) {
        return;
    }
    uint32_t row = 0;
    const db_page *page = by_id_plain_page(txn, entity, accessor->component, &row);
    if (page == NULL || page_has_versions(&page->block->identity) ||
        (!page->is_single && page_has_versions(page)) ||
        (txn->draft_scope == DRAFTS_UNIT && page->block == txn->unit_block)) {
        return;
    }
    uint32_t tag = 0;
    known_page *known = known_place(accessor, entity, page->first_slot, &tag);
    const page_draft *draft = txn_draft(txn, page, row);
    *known = (known_page){
        .epoch = txn->page_epoch,
        .tag = tag,
        .is_full = page_is_full(page),
        .has_draft = draft != NULL,
        .is_writable = draft != NULL && atomic_load(&draft->filled) == ALL_CLUSTERS &&
                       page_is_plain(page, accessor->component),
        .bytes = draft != NULL ? draft->before->bytes : page_bytes_at(page, txn->snapshot),
        .page = page};
}

static inline const void *get_known(const pawl_accessor *accessor, pawl_entity entity,
                                    size_t size) {
    uint32_t row = 0;
    const known_page *known = find_known(accessor, entity, &row);
    if (UNLIKELY(known == NULL) ||
        (known->has_draft &&
         bits_have(atomic_load_explicit(&known->page->draft, memory_order_relaxed)->touched,
                   row))) {
        return NULL;
    }
    return known->bytes + row * size;
}

static inline void *get_known_for_writing(const pawl_accessor *accessor, pawl_entity entity,
                                          size_t size) {
    pawl_txn *txn = accessor->txn;
    uint32_t row = 0;
    const known_page *known = find_known(accessor, entity, &row);
    if (UNLIKELY(known == NULL || !known->is_writable ||
                 (txn->undo.depth | txn->in_predicate) != 0)) {
        return NULL;
    }
    txn->changes++;
    page_draft *draft = atomic_load_explicit(&known->page->draft, memory_order_relaxed);
    bits_add(draft->touched, row);
    return draft->after->bytes + row * size;
}

static inline bool is_mine(const pawl_accessor *accessor) {
    return atomic_load_explicit(&accessor->txn->thread, memory_order_relaxed) == thread_identity();
}

HOT_PATH OUT_OF_LINE static pawl_status get_slowly(pawl_accessor *accessor, pawl_entity entity,
                                                   const void **value, size_t size) {
    REQUIRE(value);
    if (accessor != NULL && is_mine(accessor) && accessor->read_size == size &&
        (*value = get_directly(accessor->txn, accessor->component, entity)) != NULL) {
        get_to_know(accessor, entity);
        return PAWL_OK;
    }
    *value = NULL;
    PAWL_TRY(enter(accessor, size));
    return txn_leave(accessor->txn, lend_copy(accessor, entity, value));
}

OUT_OF_LINE static pawl_status get_mut_slowly(pawl_accessor *accessor, pawl_entity entity,
                                              void **value, size_t size) {
    REQUIRE(value);
    if (accessor != NULL && is_mine(accessor) && accessor->write_size == size &&
        (*value = get_drafted(accessor->txn, accessor->component, entity)) != NULL) {
        get_to_know(accessor, entity);
        return PAWL_OK;
    }
    *value = NULL;
    PAWL_TRY(enter(accessor, size));
    return txn_leave(accessor->txn, lend_for_writing(accessor, entity, value));
}

HOT_PATH pawl_status pawl_accessor_get(pawl_accessor *accessor, pawl_entity entity,
                                       const void **value, size_t size) {
    if (LIKELY(accessor != NULL && value != NULL && is_mine(accessor) &&
               accessor->read_size == size &&
               (*value = get_known(accessor, entity, size)) != NULL)) {
        return PAWL_OK;
    }
    return get_slowly(accessor, entity, value, size);
}

HOT_PATH pawl_status pawl_accessor_get_mut(pawl_accessor *accessor, pawl_entity entity,
                                           void **value, size_t size) {
    if (LIKELY(accessor != NULL && value != NULL && is_mine(accessor) &&
               accessor->write_size == size &&
               (*value = get_known_for_writing(accessor, entity, size)) != NULL)) {
        return PAWL_OK;
    }
    return get_mut_slowly(accessor, entity, value, size);
}

static inline void look_ahead(const pawl_accessor *accessor, const pawl_entity *entities,
                              size_t number, size_t count) {
    pawl_txn *txn = accessor->txn;
    uint32_t row = 0;
    if (number + MAP_AHEAD < count) {
        entity_map_prefetch(&txn->world->storage.entities, entities[number + MAP_AHEAD]);
    }
    const db_page *page =
        number + VALUE_AHEAD < count
            ? by_id_plain_page(txn, entities[number + VALUE_AHEAD], accessor->component, &row)
            : NULL;
    if (page != NULL && !page->is_paged) {
        __builtin_prefetch(page_value(page, row));
    }
}

/* An entity without the value is no failure of a batch. */
OUT_OF_LINE static pawl_status excuse_absence(const pawl_accessor *accessor, pawl_entity entity,
                                              pawl_status status) {
    const schema_archetype *archetype = schema_archetype_of(&accessor->txn->world->schema, entity);
    const bool lacks_it = archetype != NULL && !archetype_may_have(&accessor->txn->world->schema,
                                                                   archetype, accessor->component);
    return status == PAWL_NOT_FOUND || status == PAWL_DISABLED ||
                   (status == PAWL_INVALID && lacks_it)
               ? PAWL_OK
               : status;
}

SPECIALISED pawl_status get_many(pawl_accessor *accessor, const pawl_entity *entities, size_t count,
                                 void **values, size_t size, bool writes) {
    if (count > 0) {
        REQUIRE(entities);
        REQUIRE(values);
    }
    PAWL_TRY(enter(accessor, size));
    pawl_txn *txn = accessor->txn;
    const bool is_direct = (writes ? accessor->write_size : accessor->read_size) == size;
    pawl_status status = PAWL_OK;
    for (size_t i = 0; i < count && status == PAWL_OK; i++) {
        void *value = NULL;
        if (is_direct) {
            if (i + MAP_AHEAD < count) {
                entity_map_prefetch(&txn->world->storage.entities, entities[i + MAP_AHEAD]);
            }
            value = writes ? get_known_for_writing(accessor, entities[i], size)
                           : (void *)get_known(accessor, entities[i], size);
        } else {
            look_ahead(accessor, entities, i, count);
        }
        if (value == NULL) {
            status = writes ? get_mut_slowly(accessor, entities[i], &value, size)
                            : get_slowly(accessor, entities[i], (const void **)&value, size);
            status = status == PAWL_OK ? PAWL_OK : excuse_absence(accessor, entities[i], status);
        }
        __builtin_prefetch(value);
        values[i] = value;
    }
    return txn_leave(txn, status);
}

HOT_PATH pawl_status pawl_accessor_get_many(pawl_accessor *accessor, const pawl_entity *entities,
                                            size_t count, const void **values, size_t size) {
    return get_many(accessor, entities, count, (void **)values, size, false);
}

HOT_PATH pawl_status pawl_accessor_get_many_mut(pawl_accessor *accessor,
                                                const pawl_entity *entities, size_t count,
                                                void **values, size_t size) {
    return get_many(accessor, entities, count, values, size, true);
}
