#include "options.h"

#include "process.h"
#include "world.h"

#include <getopt.h>
#include <lines.h>
#include <stdio.h>

enum { MAX_HZ = 1000000 };

static const char usage[] =
    "usage: pawl-arena DIR [--spawns FILE] [--encoding NAME] [--seed N] [--ticks N] [--hz N]\n"
    "                  [--workers N] [--trace FILE] [--no-trades] [--json] [--listen PORT]\n";

static const char help[] =
    "\n"
    "A small MMO server on Pawl. It creates a world in DIR, or resumes the one that is there.\n"
    "\n"
    "  --spawns FILE  populate a new world from a CSV spawn table (default: generate one)\n"
    "  --encoding NAME\n"
    "                 of that table, such as cp1252 (default: by byte-order mark, or UTF-8)\n"
    "  --seed N       the seed of a new world (default: 1)\n"
    "  --ticks N      stop once the world has done N ticks in all (default: run until Ctrl-C)\n"
    "  --hz N         ticks per second, or 0 for flat out (default: 60); at any pace, a tick\n"
    "                 is 1/60 s of game time\n"
    "  --workers N    threads that run the systems (default: 1); any number gives the same world\n"
    "  --trace FILE   replace FILE with the profile of every tick of this run\n"
    "  --no-trades    players do not trade, so a crash always recovers to the end of a tick\n"
    "  --json         print a line of JSON per event: open, durable and done\n"
    "  --listen PORT  let pawl-arena-client play, from this machine only; 0 picks a free port\n"
    "  --help         show this text\n"
    "\n"
    "A spawn table has the columns map, map_width, map_height, x, y, spread_x, spread_y, monster,\n"
    "level, hp, step_ms, count, respawn_ms and respawn_jitter_ms.\n"
    "\n"
    "Example, ten seconds of play and then ten more:\n"
    "  pawl-arena world --ticks 600 && pawl-arena world --ticks 1200\n";

static bool apply(Options *options, int option, const char *value) {
    switch (option) {
    case 1:
        if (options->folder != NULL) {
            (void)fprintf(stderr, "pawl-arena: \"%s\" is one folder too many\n", value);
            return false;
        }
        options->folder = value;
        return true;
    case 'f':
        options->spawns = value;
        return true;
    case 'e':
        if (!lines_knows_encoding(value)) {
            (void)fprintf(
                stderr, "pawl-arena: --encoding \"%s\" is unknown; \"iconv -l\" lists the names\n",
                value);
            return false;
        }
        options->encoding = value;
        return true;
    case 's':
        options->seed_given = true;
        return parse_number("--seed", value, 0, UINT64_MAX, &options->seed);
    case 't':
        return parse_number("--ticks", value, 0, UINT64_MAX, &options->ticks);
    case 'z':
        return parse_number("--hz", value, 0, MAX_HZ, &options->hz);
    case 'w':
        return parse_number("--workers", value, 1, PAWL_MAX_WORKERS, &options->workers);
    case 'r':
        options->trace = value;
        return true;
    case 'n':
        options->trades = false;
        return true;
    case 'l':
        options->listens = true;
        return parse_number("--listen", value, 0, UINT16_MAX, &options->port);
    case 'j':
        options->json = true;
        return true;
    default:
        return false; /* getopt_long has said why */
    }
}

OptionsResult options_parse(int argc, char **argv, Options *options) {
    static const struct option known[] = {
        {"spawns", required_argument, NULL, 'f'}, {"encoding", required_argument, NULL, 'e'},
        {"seed", required_argument, NULL, 's'},   {"ticks", required_argument, NULL, 't'},
        {"hz", required_argument, NULL, 'z'},     {"workers", required_argument, NULL, 'w'},
        {"trace", required_argument, NULL, 'r'},  {"no-trades", no_argument, NULL, 'n'},
        {"json", no_argument, NULL, 'j'},         {"listen", required_argument, NULL, 'l'},
        {"help", no_argument, NULL, 'h'},         {0}};
    *options = (Options){
        .workers = 1, .seed = 1, .ticks = UINT64_MAX, .hz = TICKS_PER_SECOND, .trades = true};
    bool valid = true;
    /* The leading '-' hands over DIR as option 1, wherever it stands. */
    for (int option; valid && (option = getopt_long(argc, argv, "-h", known, NULL)) != -1;) {
        if (option == 'h') {
            printf("%s%s", usage, help);
            return OPTIONS_HELPED;
        }
        valid = apply(options, option, optarg);
    }
    for (int i = optind; valid && i < argc; i++) {
        valid = apply(options, 1, argv[i]); /* after "--" */
    }
    if (valid && options->folder != NULL) {
        return OPTIONS_RUN;
    }
    (void)fprintf(stderr, "%sTry pawl-arena --help.\n", usage);
    return OPTIONS_WRONG;
}
