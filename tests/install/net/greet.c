/* Knocks at a server that admits nobody, which takes all three libraries. */
#include <pawl/net/client.h>
#include <pawl/net/server.h>
#include <pawl/pawl.h>

#include <stdio.h>

PAWL_DEFINE(Bell, (uint32_t, rings));

static const pawl_component components[] = {PAWL_DEFINED(Bell)};
static const pawl_archetype archetypes[] = {PAWL_ARCHETYPE("Door", "Bell")};

static pawl_status greet(const char *folder) {
    pawl_db *db = NULL;
    pawl_runtime *runtime = NULL;
    pawl_hub *hub = NULL;
    pawl_server *server = NULL;
    pawl_connection *client = NULL;
    PAWL_TRY(pawl_db_open(folder, &(pawl_options){PAWL_SCHEMA(components, archetypes)}, &db));
    PAWL_TRY(pawl_runtime_create(db, NULL, &runtime));
    PAWL_TRY(pawl_runtime_open_hub(runtime, &(pawl_hub_options){0}, &hub));
    PAWL_TRY(pawl_server_start(hub, NULL, &server));
    const pawl_connection_options options = {.port = pawl_server_port(server)};
    PAWL_TRY(pawl_connection_open(&options, &client));
    if (pawl_connection_next(client, 30000) == PAWL_ABORTED) {
        puts(pawl_client_last_error());
    }
    pawl_connection_close(client);
    pawl_server_stop(server);
    PAWL_TRY(pawl_runtime_destroy(runtime));
    return pawl_db_close(db);
}

int main(int argc, char **argv) {
    if (argc != 2 || greet(argv[1]) != PAWL_OK) {
        (void)fprintf(stderr, "%s%s\n", pawl_last_error(), pawl_client_last_error());
        return 1;
    }
}
