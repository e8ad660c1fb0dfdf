/* pawl profile */
#include "cli/command.h"
#include "cli/profile/outputs.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { FLAG_HTML, FLAG_PERFETTO, FLAG_FROM, FLAG_TO, FLAG_SLOWEST };
enum { USUAL_SLOWEST = 5 };

typedef pawl_status Writer(const Summary *summary, FILE *file);

extern const Command profile_command;

/* Reads a flag's value. If that is not a number, it reports so and returns false. */
static bool read_number(const Arguments *arguments, size_t flag, uint64_t *number) {
    const char *text = arguments->flags[flag];
    if (text == NULL) {
        return true;
    }
    errno = 0;
    *number = strtoull(text, NULL, 10);
    if (errno != 0 || text[strspn(text, "0123456789")] != '\0') {
        report_usage("--%s takes a whole number, not \"%s\"", profile_command.flags[flag].name,
                     text);
        return false;
    }
    return true;
}

static bool is_same_file(const char *one, const char *other) {
    struct stat first;
    struct stat second;
    return one != NULL && other != NULL &&
           (strcmp(one, other) == 0 ||
            (stat(one, &first) == 0 && stat(other, &second) == 0 && first.st_dev == second.st_dev &&
             first.st_ino == second.st_ino));
}

/* Opens a file for writing as fopen does, but a new one is for its owner alone, as the trace is. */
static FILE *create_private(const char *path) {
    const int descriptor = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, S_IRUSR | S_IWUSR);
    FILE *file = descriptor >= 0 ? fdopen(descriptor, "w") : NULL;
    if (descriptor >= 0 && file == NULL) {
        close(descriptor);
    }
    return file;
}

static Outcome write_file(const Summary *summary, const char *path, Writer *write_to) {
    if (path == NULL) {
        return OUTCOME_DONE;
    }
    FILE *file = create_private(path);
    if (file == NULL) {
        return report_failure("%s: cannot create: %s", path, strerror(errno));
    }
    const pawl_status status = write_to(summary, file);
    const bool had_failed = ferror(file) != 0;
    const bool is_whole = fclose(file) == 0 && !had_failed;
    if (status == PAWL_OK && is_whole) {
        return OUTCOME_DONE;
    }
    const Outcome outcome = status != PAWL_OK
                                ? report_last_error()
                                : report_failure("%s: cannot write: %s", path, strerror(errno));
    /* Removes a half-written output, but only a regular file: never a device or a link. */
    struct stat kind;
    if (lstat(path, &kind) == 0 && S_ISREG(kind.st_mode)) {
        unlink(path);
    }
    return outcome;
}

static Outcome show(const Summary *summary, const Arguments *arguments, uint64_t slowest) {
    if (summary->range.tick_count == 0) {
        const bool narrowed =
            arguments->flags[FLAG_FROM] != NULL || arguments->flags[FLAG_TO] != NULL;
        return report_failure("%s holds no whole tick%s", arguments->operands[0],
                              narrowed ? " in that range" : "");
    }
    /* The files are written first, because a pipe to `head` can end the program while it prints. */
    if (write_file(summary, arguments->flags[FLAG_HTML], write_page) != OUTCOME_DONE ||
        write_file(summary, arguments->flags[FLAG_PERFETTO], write_perfetto) != OUTCOME_DONE) {
        return OUTCOME_FAILED;
    }
    summary_write_headline(summary, stdout);
    putchar('\n');
    FigureTable table = summary_table(summary);
    figures_print(&table);
    return print_slowest_ticks(summary, slowest) == PAWL_OK ? OUTCOME_DONE : report_last_error();
}

static Outcome run_profile(const Arguments *arguments) {
    TraceRange range = {.path = arguments->operands[0], .last_tick = UINT64_MAX};
    uint64_t slowest = USUAL_SLOWEST;
    if (!read_number(arguments, FLAG_FROM, &range.first_tick) ||
        !read_number(arguments, FLAG_TO, &range.last_tick) ||
        !read_number(arguments, FLAG_SLOWEST, &slowest)) {
        return OUTCOME_USAGE;
    }
    if (range.first_tick > range.last_tick) {
        return report_usage("--from is after --to");
    }
    const char *html = arguments->flags[FLAG_HTML];
    const char *perfetto = arguments->flags[FLAG_PERFETTO];
    if (is_same_file(html, range.path) || is_same_file(perfetto, range.path) ||
        is_same_file(html, perfetto)) {
        return report_usage("the trace, --html and --perfetto must be different files");
    }
    Summary summary;
    const Outcome outcome = summarize(range, &summary) == PAWL_OK
                                ? show(&summary, arguments, slowest)
                                : report_last_error();
    summary_free(&summary);
    return outcome;
}

const Command profile_command = {
    .name = "profile",
    .operands = "TRACE",
    .summary = "Show where the ticks of a trace went",
    .details = "Prints each system's times, skips and parallel efficiency, and the slowest ticks\n"
               "with their critical path: the chain of dependent systems that took longest.\n"
               "A game writes TRACE when its runtime has a trace_path, and may still be running.",
    .example = "pawl profile run.trace --html run.html",
    .flags = {[FLAG_HTML] = {"html", "FILE",
                             "also write a page with charts, timelines and the DAG"},
              [FLAG_PERFETTO] = {"perfetto", "FILE", "also write Chrome trace JSON, for Perfetto"},
              [FLAG_FROM] = {"from", "TICK", "leave out the ticks before this one"},
              [FLAG_TO] = {"to", "TICK", "leave out the ticks after this one"},
              [FLAG_SLOWEST] = {"slowest", "COUNT", "how many slow ticks to list; 5 by default"}},
    .run = run_profile};
