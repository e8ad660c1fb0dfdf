/* Writes the trace file that trace.h describes. */
#include "ecs/profile/trace.h"

#include <xxhash.h>

enum { MAX_WAITING_BYTES = 16 << 20, WAKE_BYTES = 256 << 10, FLUSH_INTERVAL_MS = 200 };

struct trace_writer {
    const os_table *os;
    const char *path;
    os_file file;
    uint64_t seed;
    uint64_t room_bytes; /* left until the limit; only the stepping thread uses it */
    uint64_t file_bytes;
    byte_buffer writing;
    background thread;

    os_mutex mutex; /* guards all below */
    pthread_cond_t work;
    byte_buffer waiting; /* blocks without their checksums */
    saved_error failure;
};

static pawl_status write_bytes(trace_writer *trace, const void *bytes, size_t size) {
    const int code = trace->os->write(trace->os, trace->file, bytes, size, trace->file_bytes);
    trace->file_bytes += size;
    return code == 0 ? PAWL_OK : FAIL_OS(code, "%s: cannot write the trace", trace->path);
}

/* Writes the waiting blocks. The caller holds the mutex, which is released meanwhile. */
static void write_waiting(trace_writer *trace) {
    ASSERT_LOCKED(&trace->mutex);
    const byte_buffer blocks = trace->waiting;
    if (blocks.size == 0 || trace->failure.status != PAWL_OK) {
        return;
    }
    trace->waiting = trace->writing;
    trace->waiting.size = 0;
    trace->writing = blocks;
    mutex_unlock(&trace->mutex);
    trace_block head;
    for (size_t at = 0; at < blocks.size; at += sizeof head + head.bytes) {
        memcpy(&head, blocks.data + at, sizeof head);
        head.checksum =
            XXH3_64bits_withSeed(blocks.data + at + sizeof head, head.bytes, trace->seed);
        memcpy(blocks.data + at, &head, sizeof head);
    }
    const pawl_status status = write_bytes(trace, blocks.data, blocks.size);
    mutex_lock(&trace->mutex);
    error_save(&trace->failure, status);
}

static void *write_in_background(void *argument) {
    trace_writer *trace = argument;
    const os_table *os = trace->os;
    mutex_lock(&trace->mutex);
    while (!trace->thread.is_stopping) {
        condition_wait_until(os, &trace->work, &trace->mutex,
                             os->monotonic_ns(os) + FLUSH_INTERVAL_MS * OS_MILLISECOND_NS);
        write_waiting(trace);
    }
    mutex_unlock(&trace->mutex);
    return NULL;
}

static uint8_t *put(uint8_t *at, const void *bytes, size_t size) {
    memcpy(at, bytes, size);
    return at + size;
}

/* Appends a block to `waiting`, and returns where its bytes go, or null if memory ran out. Once
 * the trace's thread has started, the caller holds the mutex. */
static uint8_t *add_block(trace_writer *trace, size_t bytes) {
    const trace_block head = {(uint32_t)bytes, ~(uint32_t)bytes, 0};
    uint8_t *at = buffer_extend(trace->os, &trace->waiting, sizeof head + bytes);
    trace->room_bytes -= at != NULL ? min_u64(sizeof head + bytes, trace->room_bytes) : 0;
    return at != NULL ? put(at, &head, sizeof head) : NULL;
}

static pawl_status add_schedule(trace_writer *trace, const system_runner *runner) {
    const schedule_node *nodes = runner->schedule.nodes;
    size_t bytes = 0;
    for (size_t i = 0; i < runner->catalog.system_count; i++) {
        bytes += sizeof(trace_system) + nodes[i].successor_count * sizeof(uint32_t);
    }
    uint8_t *at = add_block(trace, bytes);
    for (size_t i = 0; at != NULL && i < runner->catalog.system_count; i++) {
        const system_plan *plan = runner->catalog.plans[i];
        trace_system described = {.track_number = plan->track,
                                  .successor_count = nodes[i].successor_count};
        memcpy(described.name, plan->name, NAME_BYTES);
        memcpy(described.dag, plan->dag, NAME_BYTES);
        const char *tracks = runner->options.tracks;
        name_view track = {"", 0};
        for (uint32_t k = 0; k <= plan->track && name_list_next(&tracks, &track); k++) {
        }
        memcpy(described.track, track.text, track.length);
        at = put(at, &described, sizeof described);
        at = put(at, nodes[i].successors, nodes[i].successor_count * sizeof(uint32_t));
    }
    return at != NULL ? PAWL_OK : PAWL_NO_MEMORY;
}

static pawl_status open_file(trace_writer *trace, const trace_header *header) {
    const os_table *os = trace->os;
    int code = os->open(os, trace->path, OS_OPEN_OUTPUT, &trace->file);
    trace->file = code == 0 ? trace->file : OS_NO_FILE;
    char start[sizeof header->magic];
    uint64_t size = 0;
    if (code == 0) {
        code = os->size(os, trace->file, &size);
    }
    if (code == 0 && size > 0 &&
        (os->read(os, trace->file, start, sizeof start, 0) != 0 ||
         memcmp(start, header->magic, sizeof start) != 0)) {
        return FAIL(PAWL_FOREIGN, "%s exists and is no trace, so it is not replaced", trace->path);
    }
    if (code == 0 && size > 0) {
        code = os->resize(os, trace->file, 0);
    }
    return code == 0 ? write_bytes(trace, header, sizeof *header)
                     : FAIL_OS(code, "%s: cannot create the trace", trace->path);
}

pawl_status trace_open(const system_runner *runner, trace_writer **opened) {
    const os_table *os = runner->os;
    trace_writer *trace = *opened = memory_zeroed(os, sizeof *trace);
    if (trace == NULL) {
        return FAIL_MEMORY();
    }
    trace_header header = {.version = TRACE_VERSION,
                           .system_count = (uint32_t)runner->catalog.system_count,
                           .worker_count = runner->options.workers};
    memcpy(header.magic, TRACE_MAGIC, sizeof header.magic);
    trace->os = os;
    trace->path = runner->options.trace_path;
    trace->seed = XXH3_64bits(&header, sizeof header);
    trace->room_bytes = runner->options.trace_limit_bytes;
    trace->room_bytes -= min_u64(trace->room_bytes, sizeof header);
    mutex_init(&trace->mutex);
    condition_init(&trace->work);
    PAWL_TRY(open_file(trace, &header));
    PAWL_TRY(add_schedule(trace, runner));
    return background_start(&trace->thread, os, "pawl-trace", write_in_background, trace);
}

pawl_status trace_close(trace_writer *closed) {
    const os_table *os = closed->os;
    background_stop(&closed->thread, &closed->mutex, &closed->work);
    mutex_lock(&closed->mutex);
    write_waiting(closed);
    mutex_unlock(&closed->mutex);
    if (closed->file.handle >= 0) {
        os->close(os, closed->file);
    }
    const pawl_status status = error_restore(&closed->failure);
    buffer_release(os, &closed->waiting);
    buffer_release(os, &closed->writing);
    pthread_cond_destroy(&closed->work);
    mutex_destroy(&closed->mutex);
    memory_release(os, closed);
    return status;
}

static uint32_t span_count(const system_execution *execution) {
    return execution->row->skip == PAWL_RAN ? 1 + execution->slice_count : 0;
}

static void put_tick(uint8_t *at, const system_runner *runner, const pawl_tick_profile *tick) {
    const trace_tick head = {tick->tick,           tick->wall_ns,  tick->duration_ns,
                             tick->fence_start_ns, tick->fence_ns, tick->disk_wait_ns,
                             tick->log_bytes,      tick->load};
    at = put(at, &head, sizeof head);
    for (size_t i = 0; i < runner->catalog.system_count; i++) {
        const pawl_system_profile *from = runner->executions[i].row;
        const trace_row row = {from->ready_ns,
                               from->start_ns,
                               from->end_ns,
                               from->cpu_ns,
                               from->entities,
                               from->chunks,
                               (uint16_t)from->workers,
                               (uint8_t)from->skip,
                               (uint8_t)from->status};
        at = put(at, &row, sizeof row);
    }
    for (uint32_t i = 0; i < runner->catalog.system_count; i++) {
        const system_execution *execution = &runner->executions[i];
        for (uint32_t k = 0; k < span_count(execution); k++) {
            const context *part = k == 0 ? &execution->lead : execution->slices[k - 1];
            const trace_span span = {part->start_ns, part->end_ns, i,
                                     (uint32_t)part->exposed.worker};
            at = put(at, &span, sizeof span);
        }
    }
}

bool trace_add_tick(trace_writer *trace, const system_runner *runner,
                    const pawl_tick_profile *tick) {
    size_t bytes = sizeof(trace_tick);
    for (size_t i = 0; i < runner->catalog.system_count; i++) {
        bytes += sizeof(trace_row) + span_count(&runner->executions[i]) * sizeof(trace_span);
    }
    if (sizeof(trace_block) + bytes > trace->room_bytes) {
        trace->room_bytes = 0;
        return false;
    }
    mutex_lock(&trace->mutex);
    const bool has_room =
        trace->failure.status == PAWL_OK && trace->waiting.size < MAX_WAITING_BYTES;
    uint8_t *at = has_room ? add_block(trace, bytes) : NULL;
    if (at != NULL) {
        put_tick(at, runner, tick);
    }
    if (trace->waiting.size >= WAKE_BYTES) {
        pthread_cond_signal(&trace->work);
    }
    mutex_unlock(&trace->mutex);
    return at != NULL;
}
