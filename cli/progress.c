/* The line that shows how far a long command has come. */
#include "cli/command.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <time.h>
#include <unistd.h>

enum { FIRST_DRAW_MS = 500, REDRAW_MS = 100, BAR_COLUMNS = 24 };

static struct {
    enum { UNASKED, ON_TERMINAL, ELSEWHERE } destination;
    int64_t due_ms; /* when to draw next; 0 while no work runs */
    bool drawn;
} line;

static int64_t now_ms(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
    return (int64_t)now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

static void draw(const char *stage, uint64_t done, uint64_t total) {
    char text[128];
    if (total == 0) {
        snprintf(text, sizeof text, "%s %" PRIu64, stage, done);
    } else {
        const double share = done < total ? (double)done / (double)total : 1.0;
        const int filled = (int)(share * BAR_COLUMNS);
        snprintf(text, sizeof text, "%s %3d%% [%.*s%*s]", stage, (int)(share * 100), filled,
                 "########################", BAR_COLUMNS - filled, "");
    }
    /* The line is cut to the terminal's width, because a wrapped one could not be erased. */
    struct winsize window = {0};
    ioctl(STDERR_FILENO, TIOCGWINSZ, &window);
    fprintf(stderr, "\r%.*s\033[K", window.ws_col > 0 ? window.ws_col - 1 : 79, text);
    fflush(stderr);
    line.drawn = true;
}

void progress_show(const char *stage, uint64_t done, uint64_t total) {
    if (line.destination == UNASKED) {
        line.destination = isatty(STDERR_FILENO) ? ON_TERMINAL : ELSEWHERE;
    }
    if (line.destination == ELSEWHERE) {
        return;
    }
    const int64_t now = now_ms();
    if (line.due_ms == 0) {
        line.due_ms = now + FIRST_DRAW_MS;
    } else if (now >= line.due_ms) {
        line.due_ms = now + REDRAW_MS;
        draw(stage, done, total);
    }
}

void progress_end(void) {
    if (line.drawn) {
        fputs("\r\033[K", stderr);
        fflush(stderr);
    }
    line.drawn = false;
    line.due_ms = 0;
}

static pawl_status on_progress(void *user, const pawl_progress *progress) {
    (void)user;
    progress_show(progress->stage, progress->done, progress->total);
    return PAWL_OK;
}

pawl_options progress_options(void) {
    return (pawl_options){.on_progress = on_progress};
}
