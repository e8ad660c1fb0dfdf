#include "report.h"

#include "process.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

enum { LIVE_INTERVAL_MS = 250, PLAIN_INTERVAL_MS = 5000 };

static pawl_status flush(void) {
    if (fflush(stdout) == 0 && !ferror(stdout)) {
        return PAWL_OK;
    }
    return pawl_fail(PAWL_IO, "cannot write to standard output: %s", strerror(errno));
}

/* Prints the census without ending the line, so that the caller can add to it. */
static void print_census(const Report *report, const char *event, const Census *census) {
    printf(report->json ? "{\"event\":\"%s\",\"tick\":%" PRIu64 ",\"trades\":%" PRIu64
                          ",\"gold\":%" PRId64 ",\"entities\":%" PRIu64
                        : "%s at tick %" PRIu64 ": %" PRIu64 " trades, %" PRId64 " gold, %" PRIu64
                          " entities",
           event, census->ticks, census->trades, census->gold, census->entities);
}

Report report_create(bool json) {
    return (Report){.json = json, .terminal = isatty(STDOUT_FILENO) == 1};
}

pawl_status report_open(Report *report, pawl_db *db, const Census *census, bool populated) {
    report->durable_ticks = report->status_ticks = census->ticks;
    report->durable_trades = census->trades;
    report->status_ns = now_ns();
    if (report->json) {
        print_census(report, "open", census);
        printf("}\n");
        return flush();
    }
    pawl_recovery recovery;
    pawl_db_stats stats;
    PAWL_TRY(pawl_db_recovery(db, &recovery));
    PAWL_TRY(pawl_db_get_stats(db, &stats));
    const char *reopened = recovery.clean ? "Resumed" : "Recovered";
    print_census(report, populated ? "Created" : reopened, census);
    printf(", log on %s\n", stats.log_backend == PAWL_LOG_IO_URING ? "io_uring" : "pwrite");
    return flush();
}

pawl_status report_listen(const Report *report, uint16_t port) {
    printf(report->json ? "{\"event\":\"listen\",\"port\":%u}\n"
                        : "Listening on 127.0.0.1; to play, run: pawl-arena-client %u\n",
           port);
    return flush();
}

pawl_status report_durable(Report *report, uint64_t ticks, uint64_t trades) {
    /* Never go backwards: after a crash in mid-tick, the "open" event reported one tick more than
     * was fenced. */
    ticks = ticks > report->durable_ticks ? ticks : report->durable_ticks;
    if (!report->json || (ticks == report->durable_ticks && trades == report->durable_trades)) {
        return PAWL_OK;
    }
    report->durable_ticks = ticks;
    report->durable_trades = trades;
    printf("{\"event\":\"durable\",\"tick\":%" PRIu64 ",\"trades\":%" PRIu64 "}\n", ticks, trades);
    return flush();
}

/* The status line's width. It must not wrap, or it could not be redrawn. */
static int live_line_width(void) {
    struct winsize size;
    return ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 1 ? size.ws_col - 1 : 79;
}

pawl_status report_status(Report *report, pawl_db *db, const World *world) {
    const int64_t elapsed_ns = now_ns() - report->status_ns;
    const int64_t interval_ms = report->terminal ? LIVE_INTERVAL_MS : PLAIN_INTERVAL_MS;
    if (report->json || elapsed_ns < interval_ms * (NS_PER_SECOND / 1000)) {
        return PAWL_OK;
    }
    Census census;
    PAWL_TRY(world_census(world, db, &census));
    const double hz =
        (double)(census.ticks - report->status_ticks) * NS_PER_SECOND / (double)elapsed_ns;
    report->status_ns += elapsed_ns;
    report->status_ticks = census.ticks;

    char line[256];
    (void)snprintf(line, sizeof line,
                   "tick %" PRIu64 "  %.0f Hz  kills %" PRIu64 "  respawns %" PRIu64
                   "  trades %" PRIu64 "  gold %" PRId64 "  items %" PRIu64 "  monsters %" PRIu64,
                   census.ticks, hz, census.kills, census.kills - census.awaiting_respawn,
                   census.trades, census.gold, census.items, census.monsters);
    if (report->terminal) {
        printf("\r%.*s\033[K", live_line_width(), line);
        report->status_shown = true;
    } else {
        printf("%s\n", line);
    }
    return flush();
}

void report_clear(Report *report) {
    if (report->status_shown) {
        printf("\r\033[K");
        (void)fflush(stdout);
        report->status_shown = false;
    }
}

pawl_status report_done(Report *report, const Census *census, uint64_t hash) {
    print_census(report, report->json ? "done" : "Closed", census);
    if (report->json) {
        printf(",\"hash\":\"%016" PRIx64 "\"}\n", hash);
    } else {
        printf(", %" PRIu64 " kills, hash %016" PRIx64 "\n", census->kills, hash);
    }
    return flush();
}
