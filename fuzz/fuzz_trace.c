/* The two readers of files beside the database. An input that starts with a trace's magic is a
 * trace, whose lengths and checksums are put right unless it says otherwise. Any other is a table
 * for the examples' reader. */
#include "ecs/profile/trace.h"
#include "fuzz/harness.h"
#include "fuzz/tables.h"
#include "recovery/store/folder.h"

#include <xxhash.h>

enum { MAX_TRACE_BYTES = 64 << 10 };

static const char file_name[] = "input";

typedef struct seen {
    uint32_t system_count; /* as the header says */
    uint32_t systems;
    uint32_t workers;
    uint32_t rows_owed;
} seen;

static void check_name(const char *name) {
    CHECK(strlen(name) <= PAWL_MAX_NAME_BYTES);
}

static pawl_status see_system(void *user, const pawl_trace_system *system) {
    seen *so_far = user;
    CHECK(system->number == so_far->systems++ && system->name[0] != '\0');
    check_name(system->name);
    check_name(system->track);
    check_name(system->dag);
    for (uint32_t i = 0; i < system->successor_count; i++) {
        CHECK(system->successors[i] < so_far->system_count);
    }
    so_far->workers = system->worker_count;
    return PAWL_OK;
}

static pawl_status see_tick(void *user, const pawl_tick_profile *tick) {
    seen *so_far = user;
    CHECK(so_far->rows_owed == 0 && tick->system_count == so_far->systems);
    CHECK(tick->load <= PAWL_LOAD_SLOWED);
    so_far->rows_owed = tick->system_count;
    return PAWL_OK;
}

static pawl_status see_row(void *user, uint32_t system, const pawl_system_profile *row) {
    seen *so_far = user;
    CHECK(system == so_far->systems - so_far->rows_owed--);
    CHECK(row->duration_ns >= 0 && row->skip <= PAWL_SKIP_CUT);
    check_name(row->system);
    check_name(pawl_status_name(row->status));
    return PAWL_OK;
}

static pawl_status see_span(void *user, const pawl_trace_span *span) {
    const seen *so_far = user;
    CHECK(so_far->rows_owed == 0 && span->system < so_far->systems);
    CHECK(span->worker < so_far->workers && span->start_ns <= span->end_ns);
    return PAWL_OK;
}

/* A block whose checksum is odd in the input stays as it is. */
static void repair_blocks(uint8_t *bytes, size_t size) {
    trace_block head;
    for (size_t at = sizeof(trace_header); at + sizeof head <= size;
         at += sizeof head + head.bytes) {
        memcpy(&head, bytes + at, sizeof head);
        if (head.checksum % 2 == 0) {
            head.inverted_bytes = ~head.bytes;
            head.checksum = XXH3_64bits_withSeed(bytes + at + sizeof head,
                                                 min_u64(head.bytes, size - at - sizeof head),
                                                 XXH3_64bits(bytes, sizeof(trace_header)));
            memcpy(bytes + at, &head, sizeof head);
        }
    }
}

static void read_trace(input *from, const char *path) {
    static uint8_t bytes[MAX_TRACE_BYTES];
    const size_t size = min_u64(from->left, sizeof bytes);
    trace_header header;
    take_bytes(from, bytes, max_u64(size, sizeof header));
    memcpy(&header, bytes, sizeof header);
    repair_blocks(bytes, size);
    write_scratch_file(file_name, bytes, size);
    seen so_far = {.system_count = header.system_count};
    const pawl_status status = trace_read(
        fuzz_os(), path, &(pawl_trace_visitor){&so_far, see_system, see_tick, see_row, see_span});
    if (status == PAWL_OK) {
        CHECK(so_far.rows_owed == 0);
    } else if (status != PAWL_NO_MEMORY) {
        CHECK(status == PAWL_CORRUPT || status == PAWL_FOREIGN);
        CHECK(strstr(pawl_last_error(), path) != NULL);
    }
}

void fuzz_one(input *from) {
    const file_path path = folder_path(scratch_folder(), file_name);
    /* Half of the magic, so that a wrong one reaches the trace reader too. */
    if (from->left >= 4 && memcmp(from->at, TRACE_MAGIC, 4) == 0) {
        read_trace(from, path.text);
    } else {
        write_scratch_file(file_name, from->at, from->left);
        read_table(path.text, from->left);
    }
}
