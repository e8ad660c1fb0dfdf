#include "cli/arguments.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

enum { LONGEST_COMPARED = 24 };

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

/* Letters added, dropped, changed, or swapped with their neighbour. */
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

/* "-" is standard input, and "-- a remark" starts a query. */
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

/* Moves `*words` on if the flag's value is the next word. */
static Outcome take_flag(const Command *command, char *const **words, Arguments *arguments) {
    const char *word = **words;
    const size_t length = strcspn(word, "=");
    for (size_t i = 0; word[1] == '-' && i < count_flags(command); i++) {
        const Flag *flag = &command->flags[i];
        if (strlen(flag->name) != length - 2 || strncmp(flag->name, word + 2, length - 2) != 0) {
            continue;
        }
        const char *value = word[length] == '=' ? word + length + 1 : NULL;
        if (flag->value == NULL && value != NULL) {
            return report_usage("--%s takes no value", flag->name);
        }
        if (flag->value != NULL && value == NULL && (*words)[1] != NULL && !is_flag((*words)[1])) {
            value = *++*words;
        }
        if (flag->value != NULL && (value == NULL || value[0] == '\0')) {
            return report_usage("--%s needs a value: --%s %s", flag->name, flag->name, flag->value);
        }
        arguments->flags[i] = value != NULL ? value : "";
        return OUTCOME_DONE;
    }
    return refuse_flag(command, word);
}

Outcome parse_arguments(const Command *command, char *const *words, Arguments *arguments) {
    *arguments = (Arguments){0};
    const char *wanted = command->operands; /* those not yet given */
    size_t count = 0;
    bool flags_ended = false;
    for (; *words != NULL; words++) {
        if (!flags_ended && strcmp(*words, "--") == 0) {
            flags_ended = true;
        } else if (!flags_ended && is_flag(*words)) {
            if (take_flag(command, &words, arguments) != OUTCOME_DONE) {
                return OUTCOME_USAGE;
            }
        } else if (wanted[0] == '\0' || count == MAX_OPERANDS) {
            return report_usage("\"%s\" is one argument too many for: pawl %s %s", *words,
                                command->name, command->operands);
        } else if (**words == '\0' && wanted[0] != '[') {
            return report_usage("%.*s is empty", (int)strcspn(wanted, " "), wanted);
        } else {
            arguments->operands[count++] = *words;
            wanted += strcspn(wanted, " ");
            wanted += strspn(wanted, " ");
        }
    }
    if (wanted[0] != '\0' && wanted[0] != '[') {
        return report_usage("%.*s is missing from: pawl %s %s", (int)strcspn(wanted, " "), wanted,
                            command->name, command->operands);
    }
    return OUTCOME_DONE;
}
