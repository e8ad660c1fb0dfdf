/* The part of reporting that only main.c needs. */
#ifndef CLI_REPORT_H
#define CLI_REPORT_H

#include "cli/command.h"

/* Names the command whose help report_usage points to. */
void report_for(const Command *command);

#endif
