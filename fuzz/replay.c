/* A main for builds without libFuzzer: runs a target on each file of a folder. */
#include "fuzz/harness.h"

#include <stdio.h>
#include <stdlib.h>

typedef struct corpus {
    const char *folder;
    size_t replayed;
} corpus;

static void replay_file(void *user, const char *name) {
    corpus *inputs = user;
    char path[4096];
    snprintf(path, sizeof path, "%s/%s", inputs->folder, name);
    fprintf(stderr, "%s\n", path);
    os_file file = OS_NO_FILE;
    uint64_t size = 0;
    CHECK(os_linux.open(&os_linux, path, OS_OPEN_READ, &file) == 0);
    CHECK(os_linux.size(&os_linux, file, &size) == 0);
    uint8_t *bytes = memory_allocate(&os_linux, size);
    CHECK(bytes != NULL && os_linux.read(&os_linux, file, bytes, size, 0) == 0);
    os_linux.close(&os_linux, file);
    LLVMFuzzerTestOneInput(bytes, size);
    memory_release(&os_linux, bytes);
    inputs->replayed++;
}

int main(int count, char **arguments) {
    if (count != 2) {
        fprintf(stderr, "Usage: %s FOLDER\n", arguments[0]);
        return EXIT_FAILURE;
    }
    corpus inputs = {arguments[1], 0};
    CHECK(os_linux.list_folder(&os_linux, inputs.folder, replay_file, &inputs) == 0);
    CHECK(inputs.replayed > 0);
    printf("%zu inputs passed\n", inputs.replayed);
    return EXIT_SUCCESS;
}
