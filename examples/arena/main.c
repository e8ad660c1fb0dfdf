/* pawl-arena: a small MMO server that can be killed at any moment. This file opens the world, runs
 * it and closes it; docs/start/arena.md has the rules of the game. */
#include "options.h"
#include "populate.h"
#include "process.h"
#include "report.h"
#include "systems.h"

#include <pawl/net/server.h>

#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

typedef struct {
    Options options;
    Report report;
    World world;
    pawl_db *db;
    pawl_runtime *runtime;
    pawl_server *listener;
    bool failed;
} Server;

static void prepare_process(void) {
    /* If a standard stream is closed, a database file could get its descriptor, and output would be
     * written into that file. */
    for (int stream = STDIN_FILENO; stream <= STDERR_FILENO; stream++) {
        if (fcntl(stream, F_GETFD) == -1) {
            (void)open("/dev/null", O_RDONLY);
        }
    }
    catch_stop_signals();
    /* Let a write fail rather than kill the process, so that the world is closed and the cause is
     * reported. */
    (void)signal(SIGPIPE, SIG_IGN);
    (void)signal(SIGXFSZ, SIG_IGN);
}

/* Prints the first failure only, since later ones follow from it. True while nothing has failed. */
static bool check(Server *server, pawl_status status) {
    if (status != PAWL_OK && !server->failed) {
        report_clear(&server->report);
        (void)fprintf(stderr, "pawl-arena: %s\n", pawl_last_error());
        server->failed = true;
    }
    return !server->failed;
}

static void warn_of_ignored_options(const Server *server, const SpawnTable *spawns) {
    const Options *options = &server->options;
    const Genesis *genesis = &server->world.genesis;
    if (options->seed_given && options->seed != genesis->seed) {
        (void)fprintf(stderr,
                      "pawl-arena: ignoring --seed %" PRIu64 ": the world in %s keeps its stored "
                      "seed, %" PRIu64 "\n",
                      options->seed, options->folder, genesis->seed);
    }
    if (options->spawns != NULL && spawns_fingerprint(spawns) != genesis->spawns_fingerprint) {
        (void)fprintf(stderr,
                      "pawl-arena: ignoring --spawns %s: the world in %s keeps its stored spawn "
                      "table, which differs\n",
                      options->spawns, options->folder);
    }
}

/* The loop outlives a failure that bad data causes, and reports it here. */
static void print_warning(void *user, pawl_severity severity, const char *message) {
    (void)user;
    if (severity == PAWL_WARNING) {
        (void)fprintf(stderr, "pawl-arena: warning: %s\n", message);
    }
}

static pawl_status open_world(Server *server, SpawnTable *spawns) {
    const Options *options = &server->options;
    /* The table is read first, so that a bad one leaves the folder untouched. */
    PAWL_TRY(options->spawns != NULL ? spawns_read(spawns, options->spawns, options->encoding)
                                     : spawns_generate(spawns, options->seed));
    bool populated = false;
    Census census;
    pawl_options settings = arena_schema;
    settings.on_log = print_warning;
    PAWL_TRY(pawl_db_open(options->folder, &settings, &server->db));
    PAWL_TRY(populate_if_empty(server->db, spawns, options->seed, &populated));
    PAWL_TRY(world_load(&server->world, server->db));
    warn_of_ignored_options(server, spawns);
    PAWL_TRY(world_census(&server->world, server->db, &census));
    return report_open(&server->report, server->db, &census, populated);
}

static pawl_status after_tick(void *user, uint64_t ticks) {
    (void)ticks; /* counts fenced ticks, which may not be durable yet */
    Server *server = user;
    if (stop_requested) {
        pawl_runtime_stop(server->runtime);
    }
    pawl_db_stats stats;
    PAWL_TRY(pawl_db_get_stats(server->db, &stats));
    PAWL_TRY(report_durable(&server->report, stats.durable_ticks, server->world.durable_trades));
    return report_status(&server->report, server->db, &server->world);
}

#ifdef ARENA_HAS_SERVER
static pawl_status start_listening(Server *server) {
    pawl_hub *hub = NULL;
    const pawl_server_options options = {.port = (uint16_t)server->options.port};
    allow_many_sockets();
    PAWL_TRY(guests_add_systems(server->runtime, &server->world, &hub));
    PAWL_TRY(pawl_server_start(hub, &options, &server->listener));
    return report_listen(&server->report, pawl_server_port(server->listener));
}
#else
static pawl_status start_listening(Server *server) {
    (void)server;
    return pawl_fail(PAWL_INVALID, "--listen needs a build with pawl_server, and so with libuv");
}
#endif

static pawl_status play(Server *server) {
    const Options *options = &server->options;
    pawl_db_stats stats;
    PAWL_TRY(pawl_db_get_stats(server->db, &stats));
    if (stats.ticks >= options->ticks || stop_requested) {
        return PAWL_OK;
    }
    const pawl_runtime_options settings = {.user = server,
                                           .workers = (uint32_t)options->workers,
                                           .trace_path = options->trace,
                                           .after_tick = after_tick};
    PAWL_TRY(pawl_runtime_create(server->db, &settings, &server->runtime));
    if (options->listens) {
        PAWL_TRY(start_listening(server));
    }
    PAWL_TRY(movement_add_systems(server->runtime, &server->world));
    PAWL_TRY(combat_add_systems(server->runtime, &server->world));
    PAWL_TRY(mail_add_systems(server->runtime, &server->world));
    if (options->trades) {
        PAWL_TRY(trade_add_systems(server->runtime, &server->world));
    }
    /* No system is PAWL_ELASTIC or PAWL_LOW, so overload only slows the ticks, and cannot change
     * the world. */
    return pawl_runtime_run(server->runtime, &(pawl_loop){.until_ticks = options->ticks,
                                                          .delta_ns = TICK_NS,
                                                          .hz = (double)options->hz,
                                                          .flat_out = options->hz == 0});
}

static void serve(Server *server) {
    SpawnTable spawns = {0};
    check(server, open_world(server, &spawns));
    spawns_free(&spawns);
    if (!server->failed) {
        check(server, play(server));
    }
#ifdef ARENA_HAS_SERVER
    pawl_server_stop(server->listener);
#endif
    report_clear(&server->report);

    Census census = {0};
    uint64_t hash = 0;
    if (check(server, pawl_runtime_destroy(server->runtime)) &&
        check(server, world_census(&server->world, server->db, &census))) {
        check(server, pawl_db_hash(server->db, &hash));
    }
    /* Only a close that succeeded has put every tick on disk. */
    if (check(server, pawl_db_close(server->db)) &&
        check(server, report_durable(&server->report, census.ticks, census.trades))) {
        check(server, report_done(&server->report, &census, hash));
    }
    world_free(&server->world);
}

int main(int argc, char **argv) {
    Server server = {0};
    const OptionsResult parsed = options_parse(argc, argv, &server.options);
    if (parsed != OPTIONS_RUN) {
        return parsed == OPTIONS_HELPED ? 0 : 2;
    }
    prepare_process();
    server.report = report_create(server.options.json);
    serve(&server);
    return server.failed ? 1 : 0;
}
