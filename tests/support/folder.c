#include "folder.h"

#include "check.h"

#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

file_path make_temporary_folder(void) {
    const char *parent = getenv("TMPDIR");
    file_path folder;
    (void)snprintf(folder.text, sizeof folder.text, "%s/pawl-test-XXXXXX",
                   parent != NULL ? parent : "/tmp");
    assert_non_null(mkdtemp(folder.text));
    return folder;
}

void prefer_folders_in_memory(void) {
    if (access("/dev/shm", W_OK) == 0) {
        setenv("TMPDIR", "/dev/shm", 0);
    }
}

file_path path_within(const file_path *folder, const char *name) {
    file_path path;
    const int length = snprintf(path.text, sizeof path.text, "%s/%s", folder->text, name);
    assert_in_range(length, 1, sizeof path.text - 1);
    return path;
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk) {
    (void)status;
    (void)kind;
    (void)walk;
    return remove(path);
}

void remove_path(const file_path *path) {
    if (path_exists(path)) {
        assert_int_equal(nftw(path->text, remove_entry, 8, FTW_DEPTH | FTW_PHYS), 0);
    }
}

bool path_exists(const file_path *path) {
    return access(path->text, F_OK) == 0;
}

uint64_t size_of_file(const file_path *path) {
    struct stat status;
    assert_int_equal(stat(path->text, &status), 0);
    return (uint64_t)status.st_size;
}

uint64_t checksum_of_file(const file_path *path) {
    FILE *file = fopen(path->text, "rb");
    assert_non_null(file);
    uint64_t checksum = 1;
    uint8_t bytes[4096];
    for (size_t count; (count = fread(bytes, 1, sizeof bytes, file)) > 0;) {
        for (size_t i = 0; i < count; i++) {
            checksum = checksum * 1000003 + bytes[i];
        }
    }
    assert_int_equal(fclose(file), 0);
    return checksum;
}

void write_text_file(const file_path *path, const char *text) {
    FILE *file = fopen(path->text, "w");
    assert_non_null(file);
    assert_true(fputs(text, file) >= 0);
    assert_int_equal(fclose(file), 0);
}
