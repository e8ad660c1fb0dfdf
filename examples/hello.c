/* A whole persistent game: a ship that sails on from wherever the last run left it. */
#include <inttypes.h>
#include <pawl/pawl.h>
#include <stdio.h>

PAWL_DEFINE(Voyage, (float, miles));

static const pawl_component components[] = {PAWL_DEFINED(Voyage, .storage = PAWL_SINGLE_VERSION)};
static const pawl_archetype archetypes[] = {PAWL_ARCHETYPE("Ship", "Voyage")};
static const pawl_options schema = {PAWL_SCHEMA(components, archetypes)};
static const pawl_query ships = {.writes = "Voyage"};

static pawl_status sail(pawl_context *context, pawl_run *run) {
    Voyage *voyages = PAWL_COLUMN_MUT(run, Voyage);
    for (uint32_t i = 0; i < run->count; i++) {
        voyages[i].miles += 2 * context->dt; /* two miles a second */
        printf("tick %" PRIu64 ": %.0f miles from home\n", context->tick, (double)voyages[i].miles);
    }
    return PAWL_OK;
}

static pawl_status launch(pawl_context *context, bool world_is_new) {
    pawl_txn *txn = pawl_context_txn(context);
    const Voyage start = {0};
    return world_is_new ? PAWL_SPAWN(txn, "Ship", NULL, PAWL_INITIAL(Voyage, &start)) : PAWL_OK;
}

static pawl_status play(const char *folder) {
    pawl_db *db = NULL;
    pawl_runtime *game = NULL;
    PAWL_TRY(pawl_db_open(folder, &schema, &db));
    PAWL_TRY(pawl_runtime_create(db, &(pawl_runtime_options){.on_first_tick = launch}, &game));
    PAWL_TRY(pawl_runtime_add(game, &(pawl_system){.name = "sail", .each = sail, .query = &ships}));
    for (int32_t i = 0; i < 5; i++) {
        PAWL_TRY(pawl_runtime_step(game, 1000000000)); /* a second of game time */
    }
    PAWL_TRY(pawl_runtime_destroy(game));
    return pawl_db_close(db);
}

int main(int argc, char **argv) {
    if (argc != 2 || argv[1][0] == '-') {
        (void)fputs("usage: pawl-hello DIR\n", stderr);
        return 2;
    }
    if (play(argv[1]) != PAWL_OK) {
        (void)fprintf(stderr, "pawl-hello: %s\n", pawl_last_error());
        return 1;
    }
}
