#include "db/commit/page_coder.h"

#include "db/storage/marks.h"

enum {
    /* A unit is coded whole once its parts would take one byte in so many of it, and
       MIN_PARTS_BYTES. */
    PARTS_SHARE = 12,
    MIN_PARTS_BYTES = 128,
    BUDGET_SHARE = 8
};

typedef struct coder_memory {
    codec_scratch scratch;
    /* A chain for a unit that cannot have its own, which is forgotten at once. */
    uint32_t values[CODEC_UNIT_WORDS];
    uint32_t steps[CODEC_UNIT_WORDS];
    uint8_t record[sizeof(record_header) + CODEC_MAX_BYTES];
} coder_memory;

void page_coder_open(page_coder *coder, const os_table *os, uint64_t page_budget_bytes) {
    *coder = (page_coder){.chains = {.os = os},
                          .chain_limit_bytes =
                              page_budget_bytes > 0
                                  ? min_u64(page_budget_bytes / BUDGET_SHARE, MAX_CHAIN_BYTES)
                                  : MAX_CHAIN_BYTES,
                          .restart_mark = {.stream = MARK_RESTART}};
}

void page_coder_close(page_coder *coder) {
    chains_release(&coder->chains);
    memory_release(coder->chains.os, coder->memory);
}

pawl_status page_coder_prepare(page_coder *coder) {
    if (coder->memory == NULL) {
        coder->memory = memory_allocate(coder->chains.os, sizeof *coder->memory);
    }
    return coder->memory != NULL ? PAWL_OK : FAIL_MEMORY();
}

/* The bytes of the page that are logged, in whole words. */
static size_t extent_of(const page_draft *draft) {
    return round_up((size_t)draft->rows * draft->page->size, sizeof(uint32_t));
}

uint64_t page_coder_weight(const page_draft *draft) {
    const size_t extent = extent_of(draft);
    return extent + (extent / CODEC_UNIT_BYTES + 1) *
                        (sizeof(record_header) + max_u64(sizeof(codec_header), MIN_PARTS_BYTES));
}

/* The parts of one unit, as far as they fit. */
typedef struct part_writer {
    const page_draft *draft;
    size_t start; /* of the unit, in the page */
    uint8_t *parts;
    size_t size;
    size_t room;
    uint32_t count;
} part_writer;

/* Adds what differs in the bytes [from, to) of the page. Returns false if that does not fit. */
static bool put_differences(part_writer *out, size_t from, size_t to) {
    const uint8_t *after = out->draft->after->bytes;
    const uint8_t *before = out->draft->before != NULL ? out->draft->before->bytes : NULL;
    while ((from = before != NULL ? bytes_find_difference(after, before, from, to) : from) < to) {
        const size_t most = min_u64(to, from + out->room + 1);
        const size_t end = before != NULL ? bytes_find_agreement(after, before, from, most,
                                                                 sizeof(part_header) + 1)
                                          : to;
        const part_header part = {(uint16_t)(from - out->start), (uint16_t)(end - from)};
        if (out->size + sizeof part + part.bytes > out->room) {
            return false;
        }
        memcpy(out->parts + out->size, &part, sizeof part);
        bytes_copy(out->parts + out->size + sizeof part, after + from, part.bytes);
        out->size += sizeof part + part.bytes;
        out->count++;
        from = end;
    }
    return true;
}

static bool put_parts(part_writer *out, size_t end) {
    const page_draft *draft = out->draft;
    const size_t size = draft->page->size;
    for (uint32_t row = (uint32_t)(out->start / size);
         (row = row_bits_find(draft->touched, row, true)) * size < end;) {
        const uint32_t end_row = row_bits_find(draft->touched, row, false);
        if (!put_differences(out, max_u64(row * size, out->start), min_u64(end_row * size, end))) {
            return false;
        }
        row = end_row;
    }
    return true;
}

/* Returns the size of the body. */
static size_t put_coded(page_coder *coder, uint32_t stream, uint64_t offset, const uint8_t *unit,
                        uint32_t words, uint8_t *body) {
    coder_memory *memory = coder->memory;
    codec_chain *chain =
        chains_find(&coder->chains, stream, offset, words, coder->chain_limit_bytes);
    codec_chain lone = {0, memory->values, memory->steps};
    if (chain != NULL && chain->words > words) {
        chain->words = 0;
    }
    const size_t size = codec_encode(chain != NULL ? chain : &lone, (const uint32_t *)unit, words,
                                     &memory->scratch, body);
    codec_header header;
    memcpy(&header, body, sizeof header);
    coder->work += codec_work(&header);
    if (chain == NULL) {
        header.flags |= CODEC_LONE;
        memcpy(body, &header, sizeof header);
    }
    return size;
}

static size_t code(void *context, wal_attachment *attachment, const uint8_t **bytes) {
    page_coder *coder = context;
    page_draft *draft = (page_draft *)attachment;
    const db_page *page = draft->page;
    const uint32_t stream = stream_of(page->block->table->archetype, page->column);
    const size_t extent = extent_of(draft);
    uint8_t *record = coder->memory->record;
    uint8_t *body = record + sizeof(record_header);
    *bytes = record;
    while (draft->coded_bytes < extent) {
        const size_t start = draft->coded_bytes;
        const size_t size = min_u64(extent - start, CODEC_UNIT_BYTES);
        const uint64_t offset = (uint64_t)page->first_slot * page->size + start;
        part_writer parts = {draft, start, body, 0, max_u64(size / PARTS_SHARE, MIN_PARTS_BYTES),
                             0};
        draft->coded_bytes += (uint32_t)size;
        if (!put_parts(&parts, start + size)) {
            const size_t coded = put_coded(coder, stream, offset, draft->after->bytes + start,
                                           (uint32_t)(size / sizeof(uint32_t)), body);
            return (size_t)(record_begin(record, stream, offset, coded | RECORD_CODED) - record) +
                   coded;
        }
        if (parts.size > 0) {
            coder->work += (uint64_t)parts.count * PART_WORK;
            return (size_t)(record_begin(record, stream, offset, parts.size | RECORD_OF_PARTS) -
                            record) +
                   parts.size;
        }
    }
    return 0;
}

/* Makes the old image, if nobody else has it, into a copy of the new one for the page's
 * next draft. */
static void release(void *context, wal_attachment *attachment, bool was_written) {
    (void)context;
    page_draft *draft = (page_draft *)attachment;
    page_image *published = draft->after;
    page_image *old = draft->before;
    if (!was_written || old == NULL || draft->page->is_paged || image_is_shared(old)) {
        draft_free(draft);
        return;
    }
    const size_t size = draft->page->size;
    for (uint32_t end = 0, row = 0;
         (row = row_bits_find(draft->touched, end, true)) < BLOCK_ROWS;) {
        end = row_bits_find(draft->touched, row, false);
        memcpy(old->bytes + row * size, published->bytes + row * size, (end - row) * size);
    }
    draft->after = old;
    draft->before = NULL;
    draft_make_spare(draft, draft->edition);
    image_release(published);
}

static size_t restart(void *context, const uint8_t **bytes) {
    page_coder *coder = context;
    chains_end_all(&coder->chains);
    coder->work = 0;
    *bytes = (const uint8_t *)&coder->restart_mark;
    return sizeof coder->restart_mark;
}

static uint64_t work(void *context) {
    page_coder *coder = context;
    atomic_store_explicit(&coder->chain_bytes, coder->chains.memory_bytes, memory_order_relaxed);
    if (coder->chains.open_bytes == 0) {
        coder->work = 0; /* the span's end is a restart point */
        return 0;
    }
    return coder->work + 1;
}

wal_coder page_coder_for_log(page_coder *coder) {
    return (wal_coder){coder, code, release, restart, work};
}
