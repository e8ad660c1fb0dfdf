/* What is made from the table of commands: help, the man page and the shells' completion. */
#ifndef CLI_HELP_H
#define CLI_HELP_H

#include "cli/command.h"

#include <stdio.h>

#define PROGRAM_SUMMARY "query, check, copy and profile Pawl worlds"
#define HELP_SUMMARY "show this help"

/* Each list of commands ends with null. */
void write_overview(FILE *file, const Command *const *commands);
void print_help(const Command *command);
void print_man_page(const Command *const *commands);
void print_bash_completion(const Command *const *commands);
void print_zsh_completion(const Command *const *commands);

#endif
