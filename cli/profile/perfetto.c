/* Chrome's trace JSON: a thread for the ticks and their fences, and one for each worker. */
#include "cli/profile/outputs.h"

#include <inttypes.h>
#include <math.h>

enum { TICKS_THREAD = 1, FIRST_WORKER_THREAD = 2 };

typedef struct {
    FILE *file;
    double start_ns; /* of the current tick, counted from the first */
    pawl_tick_profile previous;
} Export;

/* Begins a trace event. The caller writes its arguments and closes it. */
static void begin_slice(const Export *export, const char *name, uint32_t thread, double start_ns,
                        int64_t duration_ns) {
    fprintf(export->file,
            ",\n{\"ph\":\"X\",\"pid\":1,\"tid\":%u,\"name\":\"%s\",\"ts\":%.3f,\"dur\":%.3f",
            thread, name, (export->start_ns + start_ns) / 1000, (double)duration_ns / 1000);
}

static void write_tick(void *user, const Schedule *schedule, const Tick *tick) {
    Export *export = user;
    const pawl_tick_profile *profile = &tick->profile;
    if (tick->index > 0) {
        /* The wall clock can be set back, and ticks must not overlap. */
        const uint64_t gap_ns = (uint64_t)profile->wall_ns - (uint64_t) export->previous.wall_ns;
        export->start_ns += fmax((double)(int64_t)gap_ns, (double)export->previous.duration_ns);
    }
    export->previous = *profile;
    begin_slice(export, "tick", TICKS_THREAD, 0, profile->duration_ns);
    fprintf(export->file,
            ",\"args\":{\"tick\":%" PRIu64 ",\"log_bytes\":%" PRIu64 ",\"critical_path\":\"",
            profile->tick, profile->log_bytes);
    for (uint32_t i = 0; i < tick->path_length; i++) {
        fprintf(export->file, "%s%s", i > 0 ? " > " : "", schedule->systems[tick->path[i]].name);
    }
    fputs("\"}}", export->file);
    begin_slice(export, "fence", TICKS_THREAD, (double)profile->fence_start_ns, profile->fence_ns);
    putc('}', export->file);
    begin_slice(export, "disk wait", TICKS_THREAD,
                (double)profile->fence_start_ns + (double)profile->fence_ns, profile->disk_wait_ns);
    putc('}', export->file);
    for (size_t i = 0; i < tick->span_count; i++) {
        const pawl_trace_span *span = &tick->spans[i];
        begin_slice(export, schedule->systems[span->system].name,
                    FIRST_WORKER_THREAD + span->worker, (double)span->start_ns,
                    span->end_ns - span->start_ns);
        const pawl_status status = tick->rows[span->system].status;
        if (status != PAWL_OK) {
            fprintf(export->file, ",\"args\":{\"failed\":\"%s\"}", pawl_status_name(status));
        }
        putc('}', export->file);
    }
}

static void name_thread(FILE *file, uint32_t thread, const char *name) {
    fprintf(file,
            ",\n{\"ph\":\"M\",\"pid\":1,\"tid\":%u,\"name\":\"thread_name\","
            "\"args\":{\"name\":\"%s\"}}",
            thread, name);
}

pawl_status write_perfetto(const Summary *summary, FILE *file) {
    fputs("{\"displayTimeUnit\":\"ms\",\"traceEvents\":[\n"
          "{\"ph\":\"M\",\"pid\":1,\"name\":\"process_name\",\"args\":{\"name\":\"Pawl\"}}",
          file);
    name_thread(file, TICKS_THREAD, "ticks");
    for (uint32_t worker = 0; worker < summary->schedule.worker_count; worker++) {
        char name[24];
        snprintf(name, sizeof name, "worker %u", worker);
        name_thread(file, FIRST_WORKER_THREAD + worker, name);
    }
    PAWL_TRY(summary_walk(summary, write_tick, &(Export){.file = file}));
    fputs("\n]}\n", file);
    return PAWL_OK;
}
