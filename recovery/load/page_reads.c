#include "recovery/load/page_reads.h"

#include "os/crew.h"

/* Less than this is read before a thread has started. */
enum { BYTES_PER_THREAD = 1 << 20 };

typedef struct reading {
    const page_read *reads;
    image *contents; /* the calling thread's */
    image *copies;   /* for the other members; they have their own window and cache */
    progress *meter;
    _Atomic uint64_t unreported;
} reading;

static pawl_status read_pages(void *user, size_t task, uint32_t member) {
    reading *shared = user;
    const page_read *read = &shared->reads[task];
    PAWL_TRY(image_read(member == 0 ? shared->contents : &shared->copies[member - 1], read->stream,
                        read->offset, read->to, read->bytes));
    atomic_fetch_add(&shared->unreported, read->progress_bytes);
    return member == 0 ? progress_add(shared->meter, atomic_exchange(&shared->unreported, 0))
                       : PAWL_OK;
}

pawl_status page_reads_run(image *contents, const byte_buffer *reads, progress *meter,
                           pawl_status (*build)(void *user), void *user) {
    const os_table *os = contents->os;
    reading shared = {
        .reads = (const page_read *)reads->data, .contents = contents, .meter = meter};
    const size_t count = reads->size / sizeof(page_read);
    uint64_t bytes = 0;
    for (size_t i = 0; i < count; i++) {
        bytes += shared.reads[i].bytes;
    }
    const uint32_t helpers = (uint32_t)min_u64(crew_best_size() - 1, bytes / BYTES_PER_THREAD);
    if (helpers > 0 && (shared.copies = memory_allocate(os, helpers * sizeof(image))) == NULL) {
        return FAIL_MEMORY();
    }
    for (uint32_t i = 0; i < helpers; i++) {
        shared.copies[i] = *contents;
        shared.copies[i].window = NULL;
        shared.copies[i].window_bytes = 0;
        shared.copies[i].coded.cache = NULL;
    }
    crew readers;
    crew_start(&readers, os, helpers + 1, count, read_pages, &shared);
    const pawl_status status = crew_finish(&readers, build != NULL ? build(user) : PAWL_OK);
    for (uint32_t i = 0; i < helpers; i++) {
        contents->has_damaged_piece |= shared.copies[i].has_damaged_piece;
        memory_release(os, shared.copies[i].window);
        memory_release(os, shared.copies[i].coded.cache);
    }
    memory_release(os, shared.copies);
    return status == PAWL_OK ? progress_add(meter, atomic_load(&shared.unreported)) : status;
}
