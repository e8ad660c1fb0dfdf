/* The public calls that need only an open database's schema. */
#include "db/api/db.h"
#include "db/query/query.h"

#include <pawl/tools.h>

const pawl_component *pawl_db_component(const pawl_db *db, size_t number) {
    return db != NULL && number < db->world.schema.component_count
               ? &db->reflection.components[number]
               : NULL;
}

const pawl_field *pawl_db_field(const pawl_db *db, const char *component, size_t number) {
    const schema_component *found = NULL;
    return db != NULL &&
                   schema_find_component(&db->world.schema, name_of(component), &found) ==
                       PAWL_OK &&
                   number < found->field_count
               ? &db->reflection.declared.options.components[found->number].fields[number]
               : NULL;
}

const pawl_archetype *pawl_db_archetype(const pawl_db *db, size_t number) {
    return db != NULL && number < db->world.schema.name_count
               ? &db->reflection.declared.options.archetypes[number]
               : NULL;
}

pawl_status pawl_query_plan(pawl_db *db, const pawl_query *declared, pawl_plan *planned) {
    REQUIRE(db);
    REQUIRE(declared);
    REQUIRE(planned);
    const db_world *world = &db->world;
    db_query query;
    query.texts = (byte_buffer){0};
    const pawl_status status = query_compile(world->os, &world->schema, declared, &query);
    buffer_release(world->os, &query.texts);
    PAWL_TRY(status);
    *planned = (pawl_plan){query.indexed_field != NULL
                               ? storage_index(&world->storage, query.indexed_field)->name
                               : NULL,
                           query.sorts || query.area.nearest_first, query.uses_grid};
    return PAWL_OK;
}

pawl_status pawl_query_prepare(pawl_db *db, const pawl_query *declared, pawl_prepared **prepared) {
    REQUIRE(prepared);
    *prepared = NULL;
    REQUIRE(db);
    REQUIRE(declared);
    const db_world *world = &db->world;
    pawl_prepared *made = memory_zeroed(world->os, sizeof *made);
    if (made == NULL) {
        return FAIL_MEMORY();
    }
    made->os = world->os;
    made->world_serial = world->serial;
    const pawl_status status = query_compile(world->os, &world->schema, declared, &made->query);
    if (status != PAWL_OK) {
        pawl_prepared_free(made);
        return status;
    }
    *prepared = made;
    return PAWL_OK;
}

void pawl_prepared_free(pawl_prepared *prepared) {
    if (prepared != NULL) {
        buffer_release(prepared->os, &prepared->query.texts);
        memory_release(prepared->os, prepared);
    }
}
