/* What every target runs on: checks, a table for the library, and a scratch folder. */
#ifndef PAWL_FUZZ_HARNESS_H
#define PAWL_FUZZ_HARNESS_H

#include "fuzz/input.h"
#include "os/base/memory.h"

/* Each target defines this. */
void fuzz_one(input *from);

/* The entry for libFuzzer and for replay.c: fuzz_one, which must release all that it allocates. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

_Noreturn void check_failed(const char *file, int line, const char *condition);

#define CHECK(condition) ((condition) ? (void)0 : check_failed(__FILE__, __LINE__, #condition))
#define CHECK_OK(call) CHECK((call) == PAWL_OK)

/* Linux without threads or syncs, with clocks and random numbers that are the same for every input,
 * and with a cap on memory. */
const os_table *fuzz_os(void);

/* Each input starts under the tight cap, which an absurd size soon meets. Work that must succeed
 * runs under the loose one. */
enum { TIGHT_MEMORY_BYTES = 6 << 20, LOOSE_MEMORY_BYTES = 256 << 20 };
void cap_memory(size_t bytes);

/* The process's own, in memory where the system has such a place. */
const char *scratch_folder(void);
void empty_scratch_folder(void);
void write_scratch_file(const char *name, const void *bytes, size_t size);
/* Returns the file's size, which must be within `capacity`. */
size_t read_scratch_file(const char *name, void *bytes, size_t capacity);

#endif
