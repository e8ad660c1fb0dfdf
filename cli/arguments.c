#include "cli/arguments.h"

#include "cli/memory.h"

#include <ctype.h>
#include <getopt.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum { LONGEST_COMPARED = 24 };

/* What getopt_long returns for an operand, and for a command's first flag. */
enum { CODE_OPERAND = 1, CODE_FIRST_FLAG = UCHAR_MAX + 1 };

size_t count_flags(const Command *command) {
    size_t count = 0;
    while (count < MAX_FLAGS && command->flags[count].name != NULL) {
        count++;
    }
    return count;
}

static size_t least(size_t first, size_t second) {
    return first < second ? first : second;
}

/* The edit distance: how many letters must be added, dropped, changed, or swapped with a neighbour
 * to turn `word` into `name`. */
static size_t count_edits(const char *word, size_t length, const char *name) {
    const size_t name_length = strlen(name);
    if (length >= LONGEST_COMPARED || name_length >= LONGEST_COMPARED) {
        return SIZE_MAX;
    }
    size_t edits[LONGEST_COMPARED][LONGEST_COMPARED] = {{0}};
    for (size_t i = 0; i <= length; i++) {
        for (size_t j = 0; j <= name_length; j++) {
            size_t best = i + j;
            if (i > 0 && j > 0) {
                const bool same = tolower((unsigned char)word[i - 1]) == name[j - 1];
                best = least(edits[i - 1][j], edits[i][j - 1]) + 1;
                best = least(best, edits[i - 1][j - 1] + (same ? 0 : 1));
            }
            if (i > 1 && j > 1 && word[i - 1] == name[j - 2] && word[i - 2] == name[j - 1]) {
                best = least(best, edits[i - 2][j - 2] + 1);
            }
            edits[i][j] = best;
        }
    }
    return edits[length][name_length];
}

void suggestion_offer(Suggestion *suggestion, const char *name) {
    const size_t length = suggestion->length;
    const bool shortened = length >= 2 && strncasecmp(suggestion->word, name, length) == 0;
    const size_t distance = shortened ? 0 : count_edits(suggestion->word, length, name);
    if (distance <= (length > 4 ? 2 : 1) &&
        (suggestion->name == NULL || distance < suggestion->distance)) {
        suggestion->name = name;
        suggestion->distance = distance;
    }
}

bool asks_for_help(char *const *words) {
    for (; *words != NULL && strcmp(*words, "--") != 0; words++) {
        if (strcmp(*words, "--help") == 0 || strcmp(*words, "-h") == 0) {
            return true;
        }
    }
    return false;
}

/* Two kinds of word start with a dash and are not flags: "-", which means standard input, and text
 * with a blank before any "=", such as a query that starts with "-- a remark". */
static bool is_flag(const char *word) {
    return word[0] == '-' && word[1] != '\0' &&
           !isspace((unsigned char)word[strcspn(word, "= \n")]);
}

static Outcome refuse_flag(const Command *command, const char *word) {
    const char *name = word + strspn(word, "-");
    Suggestion closest = {.word = name, .length = strcspn(name, "=")};
    for (size_t i = 0; i < count_flags(command); i++) {
        suggestion_offer(&closest, command->flags[i].name);
    }
    suggestion_offer(&closest, "help");
    const int length = (int)strcspn(word, "=");
    if (closest.name == NULL) {
        return report_usage("%s has no option %.*s", command->name, length, word);
    }
    return report_usage("%s has no option %.*s; did you mean --%s?", command->name, length, word,
                        closest.name);
}

/* Records the flag for which getopt_long returned `code`. `word` is the flag as it was written, and
 * `next` is the word after it, or null. */
static Outcome take_flag(const Command *command, int code, const char *word, const char *next,
                         Arguments *arguments) {
    const int index = (code == '?' || code == ':' ? optopt : code) - CODE_FIRST_FLAG;
    const size_t length = strcspn(word, "=");
    /* getopt_long accepts abbreviations. They are refused, since a new flag could break them. */
    if (index < 0 || length != strlen("--") + strlen(command->flags[index].name)) {
        return refuse_flag(command, word);
    }
    const Flag *flag = &command->flags[index];
    if (flag->value == NULL) {
        arguments->flags[index] = "";
        return code == '?' ? report_usage("--%s takes no value", flag->name) : OUTCOME_DONE;
    }
    /* getopt_long takes any next word as the value, even another flag. */
    const bool is_joined = word[length] == '=';
    const char *value = is_joined ? optarg : next;
    if (value == NULL || value[0] == '\0' || (!is_joined && is_flag(value))) {
        return report_usage("--%s needs a value: --%s %s", flag->name, flag->name, flag->value);
    }
    arguments->flags[index] = value;
    return OUTCOME_DONE;
}

typedef struct {
    const char *wanted; /* the rest of Command.operands: those that are not yet given */
    size_t count;
} Operands;

static Outcome take_operand(const Command *command, Operands *operands, const char *word,
                            Arguments *arguments) {
    const char *wanted = operands->wanted;
    const size_t length = strcspn(wanted, " ");
    if (length == 0 || operands->count == MAX_OPERANDS) {
        return report_usage("\"%s\" is one argument too many for: pawl %s %s", word, command->name,
                            command->operands);
    }
    if (word[0] == '\0' && wanted[0] != '[') {
        return report_usage("%.*s is empty", (int)length, wanted);
    }
    arguments->operands[operands->count++] = word;
    operands->wanted += length + strspn(wanted + length, " ");
    return OUTCOME_DONE;
}

/* Builds the argv for getopt_long, in which argv[i + 1] stands for words[i]. Every word that is not
 * a flag is left empty, so that none is taken for one. The caller frees the result. */
static char **make_argv(char *const *words, int *argc) {
    static char empty[] = "";
    size_t count = 0;
    while (words[count] != NULL) {
        count++;
    }
    char **argv = must_allocate(count + 2, sizeof *argv);
    argv[0] = empty;
    for (size_t i = 0; i < count; i++) {
        argv[i + 1] = is_flag(words[i]) ? words[i] : empty;
    }
    *argc = (int)count + 1;
    return argv;
}

Outcome parse_arguments(const Command *command, char *const *words, Arguments *arguments) {
    struct option known[MAX_FLAGS + 1] = {{0}};
    for (size_t i = 0; i < count_flags(command); i++) {
        const Flag *flag = &command->flags[i];
        known[i] = (struct option){.name = flag->name,
                                   .has_arg = flag->value != NULL ? required_argument : no_argument,
                                   .val = CODE_FIRST_FLAG + (int)i};
    }
    *arguments = (Arguments){0};
    Operands operands = {.wanted = command->operands};
    Outcome outcome = OUTCOME_DONE;
    int argc = 0;
    char **argv = make_argv(words, &argc);
    /* The '-' makes getopt_long return the operands in order, whatever POSIXLY_CORRECT says, and
     * the ':' keeps it from printing. An optind of 0 resets it. */
    optind = 0;
    for (int at = 0, code;
         outcome == OUTCOME_DONE && (code = getopt_long(argc, argv, "-:", known, NULL)) != -1;
         at = optind - 1) {
        outcome = code == CODE_OPERAND
                      ? take_operand(command, &operands, words[at], arguments)
                      : take_flag(command, code, words[at], words[at + 1], arguments);
    }
    free((void *)argv);
    for (int at = optind - 1; outcome == OUTCOME_DONE && words[at] != NULL; at++) {
        outcome = take_operand(command, &operands, words[at], arguments); /* after "--" */
    }
    if (outcome == OUTCOME_DONE && operands.wanted[0] != '\0' && operands.wanted[0] != '[') {
        return report_usage("%.*s is missing from: pawl %s %s", (int)strcspn(operands.wanted, " "),
                            operands.wanted, command->name, command->operands);
    }
    return outcome;
}
