/* Matching a command line to what a command declares. */
#ifndef CLI_ARGUMENTS_H
#define CLI_ARGUMENTS_H

#include "cli/command.h"

size_t count_flags(const Command *command);

/* Whether --help or -h comes before any "--". `words` ends with null. */
bool asks_for_help(char *const *words);
/* Parses the words after the command's name, which end with null, and reports wrong usage. It uses
 * getopt_long, so only one thread may call it. */
Outcome parse_arguments(const Command *command, char *const *words, Arguments *arguments);

/* Finds the name that is closest to a mistyped word. Call suggestion_offer with every valid
 * name. */
typedef struct {
    const char *word;
    size_t length;
    const char *name; /* null while none is close */
    size_t distance;
} Suggestion;

void suggestion_offer(Suggestion *suggestion, const char *name);

#endif
