/* The command line. */
#ifndef AUCTION_OPTIONS_H
#define AUCTION_OPTIONS_H

#include <stdint.h>

typedef struct {
    const char *folder;
    uint32_t schema_version;
    uint32_t threads;
    uint32_t seconds;
    uint32_t lot_ms;
} Options;

/* Exits after --help, and with status 2 after a mistake. */
Options options_parse(int argc, char **argv);

#endif
