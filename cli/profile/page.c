/* The HTML page: page.html, with the style, the script and the trace in place of its
 * {{placeholders}}. page.js describes the data. */
#include "cli/memory.h"
#include "cli/profile/outputs.h"
#include "cli/text.h"

#include "page_parts.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* How many rows and spans the timelines may hold in all: some 4 MB. */
enum { DETAIL_BUDGET = 200000, LEAST_TIMELINES = 30 };

typedef struct {
    FILE *file;
    const bool *chosen; /* by tick index */
    const char *separator;
} Details;

/* Chooses the ticks that get a timeline: all of them, if they fit the budget. Otherwise it takes
 * the slowest ticks overall, and two from each stretch of ticks: the slowest, which the chart
 * shows, and the first, as an ordinary one to compare with. */
static bool *choose_ticks(const Summary *summary) {
    const size_t count = summary->range.tick_count;
    if (count == 0) {
        return NULL;
    }
    const size_t cost = 1 + summary->schedule.system_count + summary->span_count / count;
    const size_t room = LEAST_TIMELINES + DETAIL_BUDGET / cost;
    const size_t share = count <= room ? count : 1 + room / 3;
    const size_t stretch = (count + share - 1) / share;
    bool *chosen = must_allocate(count, sizeof *chosen);
    bool *stretch_seen = must_allocate(share, sizeof *stretch_seen);
    for (size_t rank = 0; rank < count; rank++) {
        const size_t index = summary->by_time[rank];
        chosen[index] = rank < share || !stretch_seen[index / stretch] || index % stretch == 0;
        stretch_seen[index / stretch] = true;
    }
    free(stretch_seen);
    return chosen;
}

static const char *comma(size_t position) {
    return position > 0 ? "," : "";
}

static void write_numbers(FILE *file, const uint32_t *numbers, uint32_t count) {
    putc('[', file);
    for (uint32_t i = 0; i < count; i++) {
        fprintf(file, "%s%u", comma(i), numbers[i]);
    }
    putc(']', file);
}

static void write_detail(void *user, const Schedule *schedule, const Tick *tick) {
    Details *details = user;
    FILE *file = details->file;
    if (!details->chosen[tick->index]) {
        return;
    }
    fprintf(file, "%s\n{\"index\":%zu,\"logBytes\":%" PRIu64 ",\"path\":", details->separator,
            tick->index, tick->profile.log_bytes);
    details->separator = ",";
    write_numbers(file, tick->path, tick->path_length);
    fputs(",\"rows\":[", file);
    for (uint32_t i = 0; i < schedule->system_count; i++) {
        const pawl_system_profile *row = &tick->rows[i];
        fprintf(file, "%s[%" PRId64 ",%" PRId64 ",%" PRIu64 ",%d", comma(i), row->start_ns,
                row->duration_ns, row->entities, (int)row->skip);
        if (row->status != PAWL_OK) {
            fprintf(file, ",\"%s\"", pawl_status_name(row->status));
        }
        putc(']', file);
    }
    fputs("],\"spans\":[", file);
    for (size_t i = 0; i < tick->span_count; i++) {
        const pawl_trace_span *span = &tick->spans[i];
        fprintf(file, "%s[%" PRId64 ",%" PRId64 ",%u,%u]", comma(i), span->start_ns,
                span->end_ns - span->start_ns, span->system, span->worker);
    }
    fputs("]}", file);
}

static void write_schedule(FILE *file, const Schedule *schedule) {
    fprintf(file, "\"workers\":%u,\"order\":", schedule->worker_count);
    write_numbers(file, schedule->order, schedule->system_count);
    fputs(",\"systems\":[", file);
    for (uint32_t i = 0; i < schedule->system_count; i++) {
        const System *system = &schedule->systems[i];
        fprintf(file, "%s\n{\"name\":\"%s\",\"track\":\"%s\",\"dag\":\"%s\",\"depth\":%u,\"next\":",
                comma(i), system->name, system->track, system->dag, system->depth);
        write_numbers(file, system->successors, system->successor_count);
        putc('}', file);
    }
    fputs("],\"skipNames\":[", file);
    for (size_t i = 0; i < SKIP_REASONS; i++) {
        fprintf(file, "%s\"%s\"", comma(i), skip_names[i]);
    }
    putc(']', file);
}

static pawl_status write_data(const Summary *summary, FILE *file) {
    putc('{', file);
    write_schedule(file, &summary->schedule);
    fputs(",\n\"times\":[", file);
    for (size_t i = 0; i < summary->range.tick_count; i++) {
        const TickTimes *tick = &summary->ticks[i];
        fprintf(file, "%s%" PRIu64 ",%" PRId64 ",%" PRId64 ",%" PRId64, comma(i),
                tick->tick - (i > 0 ? tick[-1].tick : 0), tick->duration_ns, tick->fence_ns,
                tick->disk_wait_ns);
    }
    fputs("],\n\"details\":[", file);
    bool *chosen = choose_ticks(summary);
    const pawl_status status = summary_walk(summary, write_detail, &(Details){file, chosen, ""});
    free(chosen);
    fputs("]}", file);
    return status;
}

static bool is_placeholder(const char *text, const char *placeholder) {
    return strncmp(text, placeholder, strlen(placeholder)) == 0;
}

static pawl_status fill_placeholder(const Summary *summary, const char *placeholder, FILE *file) {
    if (is_placeholder(placeholder, "{{name}}")) {
        const char *name = basename(summary->range.path);
        write_html(file, name, strlen(name));
    } else if (is_placeholder(placeholder, "{{headline}}")) {
        summary_write_headline(summary, file);
    } else if (is_placeholder(placeholder, "{{table}}")) {
        FigureTable table = summary_table(summary);
        figures_write_html(&table, file);
    } else if (is_placeholder(placeholder, "{{style}}")) {
        fputs(page_css, file);
    } else if (is_placeholder(placeholder, "{{script}}")) {
        fputs(page_js, file);
    } else {
        return write_data(summary, file);
    }
    return PAWL_OK;
}

pawl_status write_page(const Summary *summary, FILE *file) {
    const char *rest = page_html;
    for (const char *placeholder; (placeholder = strstr(rest, "{{")) != NULL;) {
        fwrite(rest, 1, (size_t)(placeholder - rest), file);
        PAWL_TRY(fill_placeholder(summary, placeholder, file));
        rest = placeholder + strcspn(placeholder, "}") + strlen("}}");
    }
    fputs(rest, file);
    return PAWL_OK;
}
