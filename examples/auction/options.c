#include "options.h"

#include "crowd.h"

#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>

static const char usage[] =
    "Usage: pawl-auction DIR [OPTIONS]\n"
    "\n"
    "Runs an auction house in the folder DIR, and audits it once a second. Stop it with\n"
    "Ctrl-C or with kill -9: it goes on from there, and settles the lots that ended meanwhile.\n"
    "\n"
    "  --schema 1|2   the schema's version; 2 adds fees, and migrates a world of 1 (2)\n"
    "  --threads N    threads that list and bid (4)\n"
    "  --seconds N    how long to run; 0 only settles what is due, and audits (10)\n"
    "  --lot-ms N     how long a new lot stays open (2000)\n"
    "  --help         show this text\n";

static uint32_t number(const char *option, uint32_t low, uint32_t high) {
    char *end;
    const long long value = strtoll(optarg, &end, 10);
    if (end == optarg || *end != '\0' || value < low || value > high) {
        fprintf(stderr, "pawl-auction: %s takes a whole number from %u to %u, not \"%s\"\n", option,
                low, high, optarg);
        exit(2);
    }
    return (uint32_t)value;
}

Options options_parse(int argc, char **argv) {
    static const struct option known[] = {
        {"schema", required_argument, NULL, 'v'},  {"threads", required_argument, NULL, 't'},
        {"seconds", required_argument, NULL, 's'}, {"lot-ms", required_argument, NULL, 'l'},
        {"help", no_argument, NULL, 'h'},          {0}};
    Options options = {
        .schema_version = LATEST_SCHEMA, .threads = 4, .seconds = 10, .lot_ms = 2000};
    int folder_count = 0;
    /* The leading '-' hands over DIR as option 1, wherever it stands. */
    for (int letter; (letter = getopt_long(argc, argv, "-h", known, NULL)) != -1;) {
        switch (letter) {
        case 1:
            options.folder = optarg;
            folder_count++;
            break;
        case 'v':
            options.schema_version = number("--schema", 1, LATEST_SCHEMA);
            break;
        case 't':
            options.threads = number("--threads", 0, MAX_THREADS);
            break;
        case 's':
            options.seconds = number("--seconds", 0, INT32_MAX);
            break;
        case 'l':
            options.lot_ms = number("--lot-ms", 1, INT32_MAX);
            break;
        case 'h':
            fputs(usage, stdout);
            exit(0);
        default: /* getopt_long has said what is wrong */
            fputs("See pawl-auction --help.\n", stderr);
            exit(2);
        }
    }
    for (int i = optind; i < argc; i++) { /* after "--" */
        options.folder = argv[i];
        folder_count++;
    }
    if (folder_count != 1) {
        fputs("pawl-auction: give one folder for the world; see --help\n", stderr);
        exit(2);
    }
    return options;
}
