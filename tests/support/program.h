/* Runs the built programs as a user does, and follows the arena's JSON events. */
#ifndef PAWL_TESTS_SUPPORT_PROGRAM_H
#define PAWL_TESTS_SUPPORT_PROGRAM_H

#include "fixture.h"

#include <stdio.h>
#include <sys/types.h>

#define SPAWNS_HEADER                                                                        \
    "map,map_width,map_height,x,y,spread_x,spread_y,monster,level,hp,step_ms,count,respawn_" \
    "ms,respawn_jitter_ms\n"

typedef enum { OUTPUT_PIPE, OUTPUT_TERMINAL, OUTPUT_CLOSED } program_output;

typedef struct arena_event {
    uint32_t count; /* how many of this kind were printed; the rest is the last one */
    uint64_t tick;
    uint64_t trades;
    uint64_t gold;
    uint64_t entities;
    uint64_t hash;
} arena_event;

typedef struct program {
    pid_t pid;
    FILE *stream;
    FILE *error_file;
    int exit_status;   /* or minus the signal that ended it */
    char output[4096]; /* what it printed apart from events, as far as it fits */
    char errors[4096];
    arena_event open;
    arena_event durable;
    arena_event done;
} program;

#define ARGUMENTS(...) ((const char *const[]){__VA_ARGS__, NULL})
/* pawl-arena on the fixture's folder, with --json and, unless told otherwise, flat out. */
#define ARENA(test, ...) \
    ARGUMENTS("pawl-arena", (test)->path.text, "--json", "--hz", "0", __VA_ARGS__)

/* arguments[0] names a program in the build's bin folder, or is an absolute path. It dies with the
 * test at the latest. */
void start_program(program *child, program_output output, const char *const *arguments);
/* Reads a line, and checks an event's form and order. False at the end of the output. */
bool follow_program(program *child);
void follow_to_durable_tick(program *child, uint64_t tick);
/* Reads the rest of the output, and waits for the exit. */
void finish_program(program *child, int expected_status);
program run_program(int expected_status, const char *const *arguments);

/* The steps of those, for a test that brings its own descriptors. An output of -1 is closed. */
pid_t spawn_program(const char *const *arguments, int input, int output, int errors);
/* ends[0] reads what is written to ends[1]. */
void open_channel(program_output output, int ends[2]);
/* The exit status, or minus the signal that ended it. */
int await_exit(pid_t pid);
void assert_exit(int status, int expected_status, const char *errors);

void assert_contains(const char *text, const char *part);

#endif
