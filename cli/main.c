#include "cli/arguments.h"
#include "cli/report.h"

#include <stdio.h>
#include <string.h>

extern const Command sql_command __attribute__((weak));
extern const Command create_command __attribute__((weak));
extern const Command schema_command __attribute__((weak));
extern const Command dump_command __attribute__((weak));
extern const Command load_command __attribute__((weak));
extern const Command import_command __attribute__((weak));

static const Command *const commands[] = {&sql_command,  &create_command, &schema_command,
                                          &dump_command, &load_command,   &import_command};

int main(int count, char **words) {
    for (size_t i = 0; count > 1 && i < PAWL_COUNT(commands); i++) {
        if (commands[i] != NULL && strcmp(commands[i]->name, words[1]) == 0) {
            Arguments arguments;
            report_for(commands[i]);
            if (parse_arguments(commands[i], words + 2, &arguments) != OUTCOME_DONE) {
                return OUTCOME_USAGE;
            }
            return (int)commands[i]->run(&arguments);
        }
    }
    return (int)report_usage("no such command");
}
