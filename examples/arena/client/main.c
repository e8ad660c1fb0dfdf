/* pawl-arena-client: plays in a pawl-arena that listens, as a person or as many bots. */
#include "client.h"

#include <getopt.h>
#include <stdio.h>

enum { MAX_BOTS = 100000, MAX_SECONDS = 1000000000 };

static const char usage[] =
    "usage: pawl-arena-client PORT [--host HOST] [--seconds N] [--bots N [--flood] [--stall]]\n";

static const char help[] =
    "\n"
    "Plays in an arena that was started with --listen PORT. Walk with the arrows, WASD or HJKL,\n"
    "swing with the space bar, write a letter with M, and quit with Q.\n"
    "\n"
    "  --host HOST  where the arena is (default: 127.0.0.1)\n"
    "  --seconds N  leave after that long (default: play until Q or Ctrl-C)\n"
    "  --bots N     run N bots instead, and print what they saw\n"
    "  --flood      one more bot sends requests as fast as it can\n"
    "  --stall      one more bot never reads\n"
    "  --help       show this text\n";

bool report_failure(void) {
    (void)fprintf(stderr, "pawl-arena-client: %s\n", pawl_client_last_error());
    return false;
}

static bool take_port(ClientOptions *options, const char *word) {
    uint64_t port = 0;
    if (options->server.port != 0 || !parse_number("PORT", word, 1, UINT16_MAX, &port)) {
        return false;
    }
    options->server.port = (uint16_t)port;
    return true;
}

static bool apply(ClientOptions *options, int option) {
    options->floods |= option == 'f';
    options->stalls |= option == 't';
    switch (option) {
    case 1:
        return take_port(options, optarg);
    case 'o':
        options->server.host = optarg;
        return true;
    case 's':
        return parse_number("--seconds", optarg, 1, MAX_SECONDS, &options->seconds);
    case 'b':
        return parse_number("--bots", optarg, 1, MAX_BOTS, &options->bots);
    default:
        return option != '?'; /* getopt_long has said why */
    }
}

int main(int argc, char **argv) {
    static const struct option known[] = {{"host", required_argument, NULL, 'o'},
                                          {"seconds", required_argument, NULL, 's'},
                                          {"bots", required_argument, NULL, 'b'},
                                          {"flood", no_argument, NULL, 'f'},
                                          {"stall", no_argument, NULL, 't'},
                                          {"help", no_argument, NULL, 'h'},
                                          {0}};
    ClientOptions options = {0};
    bool valid = true;
    /* The leading '-' hands over PORT as option 1, wherever it stands. */
    for (int option; valid && (option = getopt_long(argc, argv, "-h", known, NULL)) != -1;) {
        if (option == 'h') {
            printf("%s%s", usage, help);
            return 0;
        }
        valid = apply(&options, option);
    }
    for (int i = optind; valid && i < argc; i++) {
        valid = take_port(&options, argv[i]); /* after "--" */
    }
    if (!valid || options.server.port == 0 ||
        (options.bots == 0 && (options.floods || options.stalls))) {
        (void)fprintf(stderr, "%sTry pawl-arena-client --help.\n", usage);
        return 2;
    }
    catch_stop_signals();
    return (options.bots > 0 ? bots_play(&options) : person_play(&options)) ? 0 : 1;
}
