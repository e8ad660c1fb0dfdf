/* `pawl load`, and with it the schema's JSON form. The input is a dump. */
#include "cli/data/dump.h"
#include "fuzz/memory_file.h"
#include "fuzz/world.h"

#include <stdlib.h>
#include <string.h>

typedef struct dumped {
    char *text;
    size_t length;
    uint64_t hash;
} dumped;

static const pawl_options small_log = {.log_segment_bytes = SEGMENT_BYTES};

static pawl_status load(const void *bytes, size_t size) {
    empty_scratch_folder();
    Documents documents = documents_begin(open_memory_file(bytes, size, NULL));
    uint64_t entities = 0;
    const pawl_status status = dump_load(&documents, scratch_folder(), &small_log, &entities);
    documents_end(&documents);
    return status;
}

static dumped dump(void) {
    dumped result = {0};
    pawl_db *db = NULL;
    CHECK_OK(world_open(&(pawl_options){.read_only = true}, &db));
    FILE *file = open_memstream(&result.text, &result.length);
    CHECK(file != NULL);
    CHECK_OK(dump_write(file, db, &small_log));
    CHECK(fclose(file) == 0);
    result.hash = world_hash(db);
    CHECK_OK(pawl_db_close(db));
    return result;
}

static void refuse_file(void *user, const char *name) {
    (void)user;
    check_failed(__FILE__, __LINE__, name);
}

void fuzz_one(input *from) {
    cap_memory(LOOSE_MEMORY_BYTES);
    const pawl_status status = load(from->at, from->left);
    if (status != PAWL_OK) {
        CHECK(status == PAWL_INVALID || status == PAWL_LIMIT);
        CHECK(os_linux.list_folder(&os_linux, scratch_folder(), refuse_file, NULL) == 0);
        return;
    }
    const dumped first = dump();
    CHECK_OK(load(first.text, first.length));
    const dumped second = dump();
    CHECK(first.hash == second.hash && strcmp(first.text, second.text) == 0);
    free(first.text);
    free(second.text);
}
