/* An auction house: threads bid, a timer system settles, and an audit checks both. */
#include "audit.h"
#include "crowd.h"
#include "options.h"

#include <inttypes.h>
#include <signal.h>
#include <stdio.h>

enum { TICKS_PER_SECOND = 20 };

typedef struct {
    Options options;
    Market market;
    Crowd crowd;
    pawl_runtime *runtime;
    uint64_t ticks; /* of this run */
} Server;

static volatile sig_atomic_t interrupted;

static void interrupt(int number) {
    (void)number;
    interrupted = 1;
}

static void print_log(void *user, pawl_severity severity, const char *message) {
    (void)user;
    fprintf(severity == PAWL_NOTE ? stdout : stderr, "pawl: %s\n", message);
}

static pawl_status report(const Server *server, const char *moment) {
    Books books;
    PAWL_TRY(audit(&server->market, &books));
    printf("%-8s lots: %" PRIu64 " open, %" PRIu64 " sold, %" PRIu64 " unsold; gold: %" PRId64
           " + %" PRId64 " in escrow; new bids: %" PRIuFAST64 "\n",
           moment, books.lots_open, books.lots_sold, books.lots_unsold, books.gold_in_wallets,
           books.gold_in_escrow, atomic_load(&server->crowd.bids));
    return PAWL_OK;
}

static pawl_status after_tick(void *user, uint64_t world_ticks) {
    (void)world_ticks;
    Server *server = user;
    server->ticks++;
    const bool time_is_up = server->ticks > (uint64_t)server->options.seconds * TICKS_PER_SECOND;
    if (time_is_up || interrupted || server->crowd.failed) {
        pawl_runtime_stop(server->runtime);
        return PAWL_OK;
    }
    return server->ticks % TICKS_PER_SECOND == 0 ? report(server, "running") : PAWL_OK;
}

static pawl_status serve(Server *server) {
    const Options *options = &server->options;
    Market *market = &server->market;
    pawl_options schema = schema_options(options->schema_version);
    schema.on_log = print_log;
    *market = (Market){.schema_version = options->schema_version,
                       .lot_ns = (int64_t)options->lot_ms * 1000000};
    PAWL_TRY(pawl_db_open(options->folder, &schema, &market->db));
    PAWL_TRY(market_open(market));
    PAWL_TRY(report(server, "opened"));

    const pawl_runtime_options hooks = {.user = server, .after_tick = after_tick};
    PAWL_TRY(pawl_runtime_create(market->db, &hooks, &server->runtime));
    PAWL_TRY(market_add_settlement(market, server->runtime));
    PAWL_TRY(crowd_start(&server->crowd, market, options->seconds > 0 ? options->threads : 0));
    PAWL_TRY(pawl_runtime_run(server->runtime, &(pawl_loop){.hz = TICKS_PER_SECOND}));
    crowd_stop(&server->crowd);
    return report(server, "closing");
}

static bool succeeded(pawl_status status) {
    if (status != PAWL_OK) {
        fprintf(stderr, "pawl-auction: %s\n", pawl_last_error());
    }
    return status == PAWL_OK;
}

int main(int argc, char **argv) {
    Server server = {.options = options_parse(argc, argv)};
    setvbuf(stdout, NULL, _IOLBF, 0);
    signal(SIGINT, interrupt);
    signal(SIGTERM, interrupt);

    bool ok = succeeded(serve(&server));
    crowd_stop(&server.crowd);
    ok &= succeeded(pawl_runtime_destroy(server.runtime));
    ok &= succeeded(pawl_db_close(server.market.db));
    return ok && !server.crowd.failed ? 0 : 1;
}
