#include "cli/arguments.h"
#include "cli/help.h"
#include "cli/report.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

extern const Command info_command, check_command, backup_command, salvage_command, profile_command;
extern const Command sql_command;
extern const Command create_command, schema_command, import_command, dump_command, load_command;

static const Command *const commands[] = {&sql_command,    &info_command,    &check_command,
                                          &backup_command, &salvage_command, &create_command,
                                          &schema_command, &import_command,  &dump_command,
                                          &load_command,   &profile_command, NULL};

/* Options that only the build uses, to generate files. The help does not list them. */
static const struct {
    const char *flag;
    void (*print)(const Command *const *commands);
} documents[] = {{"--print-man-page", print_man_page},
                 {"--print-bash-completion", print_bash_completion},
                 {"--print-zsh-completion", print_zsh_completion}};

/* Returns the command of that name. If there is none, it reports that and returns null. */
static const Command *find_command(const char *word) {
    const char *name = word + strspn(word, "-");
    Suggestion closest = {.word = name, .length = strlen(name)};
    for (const Command *const *command = commands; *command != NULL; command++) {
        if (strcmp((*command)->name, word) == 0) {
            return *command;
        }
        suggestion_offer(&closest, (*command)->name);
    }
    suggestion_offer(&closest, "help");
    suggestion_offer(&closest, "version");
    if (closest.name != NULL) {
        report_usage("there is no command \"%s\"; did you mean \"%s\"?", word, closest.name);
    } else {
        report_usage("there is no command \"%s\"", word);
    }
    return NULL;
}

static Outcome run_command(const char *name, char *const *words) {
    const Command *command = find_command(name);
    if (command == NULL) {
        return OUTCOME_USAGE;
    }
    if (asks_for_help(words)) {
        print_help(command);
        return OUTCOME_DONE;
    }
    report_for(command);
    Arguments arguments;
    const Outcome outcome = parse_arguments(command, words, &arguments);
    return outcome == OUTCOME_DONE ? command->run(&arguments) : outcome;
}

static Outcome run(char *const *words) {
    if (words[0] == NULL) {
        write_overview(stderr, commands);
        return OUTCOME_USAGE;
    }
    if (strcmp(words[0], "help") == 0 || asks_for_help((char *[]){words[0], NULL})) {
        if (words[1] != NULL && strcmp(words[1], "help") != 0 && !asks_for_help(words + 1)) {
            return run_command(words[1], (char *[]){"--help", NULL});
        }
        write_overview(stdout, commands);
        return OUTCOME_DONE;
    }
    if (strcmp(words[0], "--version") == 0 || strcmp(words[0], "version") == 0) {
        printf("pawl %s\n", pawl_version());
        return OUTCOME_DONE;
    }
    for (size_t i = 0; i < PAWL_COUNT(documents); i++) {
        if (strcmp(words[0], documents[i].flag) == 0) {
            documents[i].print(commands);
            return OUTCOME_DONE;
        }
    }
    return run_command(words[0], words + 1);
}

/* Opens /dev/null in place of each closed standard stream. Otherwise a world's file could get the
 * stream's descriptor, and output would be written into it. Each is opened in the opposite
 * direction, so that using the stream still fails. */
static bool occupy_closed_streams(void) {
    for (int stream = STDIN_FILENO; stream <= STDERR_FILENO; stream++) {
        if (fcntl(stream, F_GETFD) < 0 &&
            open("/dev/null", stream == STDIN_FILENO ? O_WRONLY : O_RDONLY) != stream) {
            return false;
        }
    }
    return true;
}

int main(int count, char **words) {
    if (count < 1 || !occupy_closed_streams()) {
        return OUTCOME_FAILED;
    }
    /* With SIGXFSZ ignored, a write over the file size limit fails and is reported. */
    signal(SIGXFSZ, SIG_IGN);
    const Outcome outcome = run(words + 1);
    progress_end();
    errno = 0;
    if (outcome == OUTCOME_DONE && (fflush(stdout) != 0 || ferror(stdout) != 0)) {
        return (int)report_failure("cannot write to standard output%s%s", errno != 0 ? ": " : "",
                                   errno != 0 ? strerror(errno) : "");
    }
    return (int)outcome;
}
