/* The command line. */
#ifndef ARENA_OPTIONS_H
#define ARENA_OPTIONS_H

#include <stdbool.h>
#include <stdint.h>

typedef struct {
    const char *folder;
    const char *spawns;   /* null: generate a table */
    const char *encoding; /* of `spawns`; null: by its byte-order mark, or UTF-8 */
    const char *trace;    /* null: none */
    uint64_t workers;
    uint64_t seed;
    uint64_t ticks; /* UINT64_MAX: until stopped */
    uint64_t hz;    /* 0: flat out */
    uint64_t port;
    bool listens;
    bool seed_given;
    bool trades;
    bool json;
} Options;

typedef enum { OPTIONS_RUN, OPTIONS_HELPED, OPTIONS_WRONG } OptionsResult;

/* Parses the command line, and prints the help or any mistake. */
OptionsResult options_parse(int argc, char **argv, Options *options);

#endif
