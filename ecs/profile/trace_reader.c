#include "ecs/profile/trace.h"

#include <inttypes.h>
#include <xxhash.h>

typedef struct trace_reader {
    const os_table *os;
    const char *path;
    const pawl_trace_visitor *visitor;
    os_file file;
    uint64_t offset;
    trace_header header;
    trace_system *systems;
    byte_buffer block;
} trace_reader;

static pawl_status damaged(const trace_reader *reader) {
    return FAIL(PAWL_CORRUPT, "%s: the trace is damaged before byte %" PRIu64, reader->path,
                reader->offset);
}

static pawl_status read_bytes(trace_reader *reader, void *bytes, size_t size, bool *found) {
    const int code = reader->os->read(reader->os, reader->file, bytes, size, reader->offset);
    reader->offset += size;
    *found = code == 0;
    return code == 0 || code == ENODATA ? PAWL_OK : FAIL_OS(code, "%s: cannot read", reader->path);
}

static pawl_status read_block(trace_reader *reader, bool *found) {
    trace_block head;
    PAWL_TRY(read_bytes(reader, &head, sizeof head, found));
    if (!*found) {
        return PAWL_OK;
    }
    if (head.bytes != ~head.inverted_bytes || head.bytes > TRACE_MAX_BLOCK_BYTES) {
        return damaged(reader);
    }
    reader->block.size = 0;
    if (buffer_extend(reader->os, &reader->block, head.bytes) == NULL) {
        return PAWL_NO_MEMORY;
    }
    PAWL_TRY(read_bytes(reader, reader->block.data, head.bytes, found));
    const uint64_t seed = XXH3_64bits(&reader->header, sizeof reader->header);
    return !*found || head.checksum == XXH3_64bits_withSeed(reader->block.data, head.bytes, seed)
               ? PAWL_OK
               : damaged(reader);
}

static bool is_name(const char *text, bool may_be_empty) {
    char copy[NAME_BYTES];
    return text[NAME_BYTES - 1] == '\0' &&
           ((may_be_empty && text[0] == '\0') || name_adopt(copy, text, "system") == PAWL_OK);
}

static pawl_status visit_schedule(trace_reader *reader) {
    const uint32_t count = reader->header.system_count;
    size_t at = 0;
    for (uint32_t i = 0; i < count; i++) {
        trace_system *stored = &reader->systems[i];
        if (reader->block.size - at < sizeof *stored) {
            return damaged(reader);
        }
        memcpy(stored, reader->block.data + at, sizeof *stored);
        at += sizeof *stored;
        if (stored->successor_count > (reader->block.size - at) / sizeof(uint32_t) ||
            !is_name(stored->name, false) || !is_name(stored->track, true) ||
            !is_name(stored->dag, true)) {
            return damaged(reader);
        }
        const uint32_t *successors = (const uint32_t *)(reader->block.data + at);
        at += stored->successor_count * sizeof(uint32_t);
        for (uint32_t k = 0; k < stored->successor_count; k++) {
            if (successors[k] >= count) {
                return damaged(reader);
            }
        }
        const pawl_trace_system exposed = {stored->name,
                                           stored->track,
                                           stored->dag,
                                           successors,
                                           stored->successor_count,
                                           i,
                                           stored->track_number,
                                           reader->header.worker_count};
        if (reader->visitor->system != NULL) {
            PAWL_TRY(reader->visitor->system(reader->visitor->user, &exposed));
        }
    }
    return at == reader->block.size ? PAWL_OK : damaged(reader);
}

static pawl_status visit_row(const trace_reader *reader, uint64_t tick, uint32_t number,
                             const trace_row *stored) {
    if (stored->start_ns < 0 || stored->end_ns < stored->start_ns || stored->skip > PAWL_SKIP_CUT) {
        return damaged(reader);
    }
    const pawl_system_profile row = {.tick = tick,
                                     .system = reader->systems[number].name,
                                     .ready_ns = stored->ready_ns,
                                     .start_ns = stored->start_ns,
                                     .end_ns = stored->end_ns,
                                     .duration_ns = stored->end_ns - stored->start_ns,
                                     .cpu_ns = stored->cpu_ns,
                                     .entities = stored->entities,
                                     .chunks = stored->chunks,
                                     .workers = stored->workers,
                                     .skip = (pawl_skip)stored->skip,
                                     .status = (pawl_status)stored->status};
    return reader->visitor->row != NULL ? reader->visitor->row(reader->visitor->user, number, &row)
                                        : PAWL_OK;
}

static pawl_status visit_span(const trace_reader *reader, const trace_span *stored) {
    if (stored->start_ns < 0 || stored->end_ns < stored->start_ns ||
        stored->system >= reader->header.system_count ||
        stored->worker >= reader->header.worker_count) {
        return damaged(reader);
    }
    const pawl_trace_span span = {stored->start_ns, stored->end_ns, stored->system, stored->worker};
    return reader->visitor->span != NULL ? reader->visitor->span(reader->visitor->user, &span)
                                         : PAWL_OK;
}

static pawl_status visit_tick(const trace_reader *reader) {
    const uint32_t count = reader->header.system_count;
    const size_t fixed_bytes = sizeof(trace_tick) + count * sizeof(trace_row);
    const trace_tick *stored = (const trace_tick *)reader->block.data;
    if (reader->block.size < fixed_bytes ||
        (reader->block.size - fixed_bytes) % sizeof(trace_span) != 0 ||
        stored->load > PAWL_LOAD_SLOWED) {
        return damaged(reader);
    }
    const pawl_tick_profile tick = {
        stored->tick,           stored->wall_ns,      stored->duration_ns, stored->fence_start_ns,
        stored->fence_ns,       stored->disk_wait_ns, stored->log_bytes,   count,
        (pawl_load)stored->load};
    if (reader->visitor->tick != NULL) {
        PAWL_TRY(reader->visitor->tick(reader->visitor->user, &tick));
    }
    const trace_row *rows = (const trace_row *)(stored + 1);
    for (uint32_t i = 0; i < count; i++) {
        PAWL_TRY(visit_row(reader, tick.tick, i, &rows[i]));
    }
    const trace_span *spans = (const trace_span *)(rows + count);
    for (size_t i = 0; i < (reader->block.size - fixed_bytes) / sizeof *spans; i++) {
        PAWL_TRY(visit_span(reader, &spans[i]));
    }
    return PAWL_OK;
}

static pawl_status visit_file(trace_reader *reader) {
    trace_header *header = &reader->header;
    bool found = false;
    PAWL_TRY(read_bytes(reader, header, sizeof *header, &found));
    if (!found || memcmp(header->magic, TRACE_MAGIC, sizeof header->magic) != 0) {
        return FAIL(PAWL_FOREIGN, "%s is no Pawl trace", reader->path);
    }
    if (header->version != TRACE_VERSION) {
        return FAIL(PAWL_FOREIGN, "%s has trace format %u, and Pawl %s reads format %d",
                    reader->path, header->version, PAWL_VERSION, TRACE_VERSION);
    }
    if (header->system_count > PAWL_MAX_SYSTEMS || header->worker_count > PAWL_MAX_WORKERS) {
        return damaged(reader);
    }
    reader->systems = memory_zeroed(reader->os, header->system_count * sizeof *reader->systems);
    if (reader->systems == NULL) {
        return FAIL_MEMORY();
    }
    for (bool is_first = true; found; is_first = false) {
        PAWL_TRY(read_block(reader, &found));
        if (found) {
            PAWL_TRY(is_first ? visit_schedule(reader) : visit_tick(reader));
        }
    }
    return PAWL_OK;
}

pawl_status trace_read(const os_table *os, const char *path, const pawl_trace_visitor *visitor) {
    trace_reader reader = {.os = os, .path = path, .visitor = visitor};
    const int code = os->open(os, path, OS_OPEN_READ, &reader.file);
    if (code != 0) {
        return code == ENOENT ? FAIL(PAWL_NOT_FOUND, "%s does not exist", path)
                              : FAIL_OS(code, "%s: cannot open", path);
    }
    const pawl_status status = visit_file(&reader);
    os->close(os, reader.file);
    memory_release(os, reader.systems);
    buffer_release(os, &reader.block);
    return status;
}

pawl_status pawl_trace_read(const char *path, const pawl_trace_visitor *visitor) {
    REQUIRE(path);
    const pawl_trace_visitor chosen = visitor != NULL ? *visitor : (pawl_trace_visitor){0};
    return trace_read(&os_linux, path, &chosen);
}
