/* The runtime's calls for commands that are about to be queued. */
#include "db/api/db.h"
#include "db/api/runtime.h"
#include "db/schema/key_text.h"
#include "db/space/spatial_index.h"
#include "db/txn/realm_rules.h"
#include "db/txn/seek.h"

#include "db/txn/attach.h"
#include "db/txn/contents.h"
#include <inttypes.h>

uint64_t db_last_queued_sequence(const pawl_db *db, const schema_archetype *archetype) {
    return atomic_load(&db->world.storage.tables[archetype->number].last_sequence[LANE_COMMANDS]);
}

pawl_status db_raise_queued_sequence(pawl_db *db, const schema_archetype *archetype,
                                     uint64_t last) {
    db_storage *storage = &db->world.storage;
    return storage_raise_sequence(storage, &storage->tables[archetype->number], LANE_COMMANDS,
                                  last);
}

pawl_status db_check_entering(pawl_txn *txn, const schema_archetype *archetype,
                              const uint8_t *const *sources) {
    const space_layout *layout = &archetype->space;
    PAWL_TRY(txn_check_intact(txn));
    return realm_check_entering(txn, archetype,
                                realm_link_read(layout, sources[layout->realm_column]),
                                sources[layout->position_column]);
}

pawl_status db_check_detach(const db_schema *schema, pawl_entity entity,
                            const schema_component *component) {
    const schema_archetype *archetype = schema_archetype_of(schema, entity);
    PAWL_TRY(attach_check_component(schema, archetype, component));
    return archetype != NULL ? PAWL_OK : row_explain_missing(schema, entity);
}

pawl_status db_check_attach(const db_schema *schema, pawl_entity entity,
                            const schema_component *component, const void *value, size_t size) {
    PAWL_TRY(db_check_detach(schema, entity, component));
    PAWL_TRY(attach_check_value(component, value, size));
    return contents_check_members(component, entity, value);
}

uint64_t db_transaction_limit_bytes(const pawl_db *db) {
    return db->world.transaction_limit_bytes;
}

/* What the commands that are queued so far say of an entity, and of a key. */
typedef struct queued_facts {
    bool is_spawned;
    bool is_destroyed;
    bool is_claimed;
    pawl_entity holder;
} queued_facts;

static void add_facts(const command_index *index, pawl_entity entity, const key_walk *key,
                      queued_facts *facts) {
    facts->is_spawned |= command_index_spawns(index, entity);
    facts->is_destroyed |= command_index_destroys(index, entity);
    facts->is_claimed |= command_index_claims(index, entity);
    if (key != NULL && facts->holder.id == 0) {
        facts->holder = command_index_holder(index, key->field, key->key);
    }
}

/* `key` may be null. The system's access keeps others from queuing anything that would
 * change the answer. */
static pawl_status ask_queues(const pawl_txn *txn, own_commands *own, pawl_entity entity,
                              const key_walk *key, queued_facts *facts) {
    db_world *world = txn->world;
    db_sealer *sealer = &db_of(world)->committer.sealer;
    *facts = (queued_facts){0};
    PAWL_TRY(command_index_update(&own->index, world->os, &world->schema, &own->queued));
    add_facts(&own->index, entity, key, facts);
    mutex_lock(&world->lock);
    const pawl_status status = sealer_index_commands(sealer);
    add_facts(&sealer->queued, entity, key, facts);
    mutex_unlock(&world->lock);
    return status;
}

static pawl_status check_key(pawl_txn *txn, own_commands *own, const key_walk *key,
                             uint32_t count) {
    const char *name = storage_index(&txn->world->storage, key->field)->name;
    if (count > 1) {
        return FAIL(PAWL_DUPLICATE, "unique field \"%s\": %u spawns would share the value %s", name,
                    count, key_text(key->field, key->key).text);
    }
    pawl_entity holder;
    queued_facts facts;
    PAWL_TRY(seek_holder(txn, key->field, key->key, &holder));
    PAWL_TRY(ask_queues(txn, own, holder, key, &facts));
    if (facts.holder.id == 0 && (holder.id == 0 || facts.is_destroyed)) {
        return PAWL_OK;
    }
    return FAIL(PAWL_DUPLICATE,
                "unique field \"%s\": the spawn would have the value %s, which entity %" PRIu64
                " has",
                name, key_text(key->field, key->key).text,
                facts.holder.id != 0 ? facts.holder.id : holder.id);
}

/* A target that is newer than the snapshot counts, as it does for a commit. */
static pawl_status check_link(pawl_txn *txn, own_commands *own, const key_walk *link) {
    const db_world *world = txn->world;
    const pawl_entity target = {link->key[0]};
    row_ref ref;
    if (row_locate(txn, target, &ref) ||
        (write_set_find(&txn->writes, target) == NULL &&
         row_locate_committed(&world->storage, target, atomic_load(&world->mvcc.tsn), &ref))) {
        return PAWL_OK;
    }
    queued_facts facts;
    PAWL_TRY(ask_queues(txn, own, target, NULL, &facts));
    return facts.is_spawned ? PAWL_OK
                            : FAIL(PAWL_NOT_FOUND,
                                   "cascading link \"%s\" of the spawn names entity %" PRIu64
                                   ", which is not alive",
                                   storage_index(&world->storage, link->field)->name, target.id);
}

pawl_status db_check_queued_spawn(pawl_txn *txn, own_commands *own, const command *spawn) {
    key_walk walk;
    PAWL_TRY(txn_check_intact(txn));
    for (key_walk_open(&walk, spawn, PAWL_UNIQUE); key_walk_next(&walk);) {
        PAWL_TRY(check_key(txn, own, &walk, spawn->header.count));
    }
    for (key_walk_open(&walk, spawn, PAWL_CASCADE); key_walk_next(&walk);) {
        PAWL_TRY(check_link(txn, own, &walk));
    }
    return PAWL_OK;
}

/* A realm that is closing has been destroyed, though it lives on for a while. */
static pawl_status is_closing(pawl_txn *txn, const row_ref *ref, bool *is) {
    const uint32_t column = ref->table->archetype->own_realm_column;
    const uint8_t *value = NULL;
    *is = false;
    if (column != NO_COLUMN) {
        PAWL_TRY(row_value(txn, ref, column, &value));
        *is = value[offsetof(pawl_realm, closing)] != 0;
    }
    return PAWL_OK;
}

pawl_status db_check_claim(pawl_txn *txn, own_commands *own, pawl_entity entity) {
    row_ref ref;
    PAWL_TRY(txn_check_intact(txn));
    if (!row_locate(txn, entity, &ref)) {
        return row_explain_missing(&txn->world->schema, entity);
    }
    if (txn->grant->is_parallel && !txn_owns_row(txn, ref.block, ref.row)) {
        return FAIL(
            PAWL_DENIED,
            "parallel system \"%s\" can claim only the rows of its own runs, and entity %" PRIu64
            " is none of them; send an event to a serial system",
            txn->grant->name, entity.id);
    }
    /* A side-transaction may have destroyed it since the snapshot. */
    row_ref latest;
    bool is_gone =
        ref.block != NULL && !row_locate_committed(&txn->world->storage, entity,
                                                   atomic_load(&txn->world->mvcc.tsn), &latest);
    if (!is_gone) {
        PAWL_TRY(is_closing(txn, &ref, &is_gone));
    }
    queued_facts facts;
    PAWL_TRY(ask_queues(txn, own, entity, NULL, &facts));
    atomic_store_explicit(&db_of(txn->world)->committer.sealer.has_no_claims, false,
                          memory_order_relaxed);
    return is_gone || facts.is_destroyed
               ? FAIL(PAWL_NOT_FOUND, "entity %" PRIu64 " is being destroyed already", entity.id)
               : PAWL_OK;
}

pawl_status db_check_unclaimed(const pawl_txn *txn, own_commands *own, pawl_entity entity) {
    queued_facts facts = {0};
    if (!atomic_load_explicit(&db_of(txn->world)->committer.sealer.has_no_claims,
                              memory_order_relaxed)) {
        PAWL_TRY(ask_queues(txn, own, entity, NULL, &facts));
    }
    return facts.is_claimed
               ? FAIL(PAWL_NOT_FOUND,
                      "entity %" PRIu64 " has been claimed, and goes at the end of this tick",
                      entity.id)
               : PAWL_OK;
}
