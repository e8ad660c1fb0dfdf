#include "process.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum { EVICTION_ATTEMPTS = 100 };

void run_and_kill(void (*body)(void *user), void *user) {
    /* The kernel also sends SIGKILL when it runs out of memory, so the child records that it
     * finished. */
    bool *finished = shared_allocate(sizeof *finished);
    const pid_t child = fork();
    check_system(child >= 0, "start a process");
    if (child == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        body(user);
        *finished = true;
        raise(SIGKILL);
    }
    int status = 0;
    check_system(waitpid(child, &status, 0) == child, "wait for a process");
    if (!*finished) {
        fail("a child process %s", WIFSIGNALED(status) ? strsignal(WTERMSIG(status)) : "failed");
    }
    shared_free(finished, sizeof *finished);
}

void *shared_allocate(size_t bytes) {
    void *memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    check_system(memory != MAP_FAILED, "map shared memory");
    return memory;
}

void shared_free(void *memory, size_t bytes) {
    munmap(memory, bytes);
}

/* Returns the number after `label`, at the start of a line of the file. */
static uint64_t read_counter(const char *path, const char *label) {
    const size_t length = strlen(label);
    FILE *file = fopen(path, "r");
    char line[256];
    while (file != NULL && fgets(line, sizeof line, file) != NULL) {
        if (strncmp(line, label, length) == 0) {
            fclose(file);
            return strtoull(line + length, NULL, 10);
        }
    }
    fail("cannot read %s from %s", label, path);
}

uint64_t anonymous_resident_bytes(void) {
    return read_counter("/proc/self/status", "RssAnon:") * 1024;
}

uint64_t storage_written_bytes(void) {
    return read_counter("/proc/self/io", "write_bytes:");
}

int open_world_file(const char *folder, const char *name) {
    const int parent = open(folder, O_RDONLY | O_DIRECTORY);
    check_system(parent >= 0, "open a world's folder");
    const int file = openat(parent, name, O_RDONLY);
    check_system(file >= 0, "open a world's file");
    close(parent);
    return file;
}

static bool is_cached(int file) {
    const size_t bytes = (size_t)lseek(file, 0, SEEK_END);
    const size_t pages = (bytes - 1) / (size_t)getpagesize() + 1;
    uint8_t *states = allocate(pages, 1);
    void *mapped = mmap(NULL, bytes, PROT_READ, MAP_SHARED, file, 0);
    check_system(mapped != MAP_FAILED && mincore(mapped, bytes, states) == 0, "see the page cache");
    uint8_t any = 0;
    for (size_t i = 0; i < pages; i++) {
        any |= states[i];
    }
    munmap(mapped, bytes);
    free(states);
    return (any & 1) != 0;
}

/* The kernel keeps pages that a killed process was still reading ahead. */
static void evict(const char *folder, const char *name) {
    const int file = open_world_file(folder, name);
    check_system(fdatasync(file) == 0, "sync a world's file");
    for (uint32_t attempt = 0; is_cached(file); attempt++) {
        if (attempt == EVICTION_ATTEMPTS) {
            fail("cannot take %s out of the page cache", name);
        }
        posix_fadvise(file, 0, 0, POSIX_FADV_DONTNEED);
        sleep_until(now_ns() + MILLISECOND_NS);
    }
    close(file);
}

void evict_world_files(const char *folder) {
    evict(folder, STORE_FILE);
    evict(folder, LOG_FILE);
}
