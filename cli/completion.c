/* Completion for bash and zsh. A placeholder's name says what to offer for it. */
#include "cli/arguments.h"
#include "cli/help.h"

#include <string.h>

typedef enum { OFFER_NOTHING, OFFER_FOLDERS, OFFER_FILES, OFFER_CHOICES } Offer;

typedef struct {
    const char *name;
    int length;
    bool optional;
    Offer offer;
} Placeholder;

/* Takes the next placeholder from a list such as "DIR [QUERY]". At the end its length is 0. */
static Placeholder take_placeholder(const char **list) {
    static const struct {
        const char *part;
        Offer offer;
    } offers[] = {{"|", OFFER_CHOICES},  {"DIR", OFFER_FOLDERS}, {"DEST", OFFER_FOLDERS},
                  {"FILE", OFFER_FILES}, {"TRACE", OFFER_FILES}, {".json", OFFER_FILES}};
    const char *name = *list + strspn(*list, " []");
    const size_t length = strcspn(name, " ]");
    Placeholder taken = {name, (int)length, name > *list && name[-1] == '[', OFFER_NOTHING};
    *list = name + length;
    for (size_t i = 0; i < PAWL_COUNT(offers) && taken.offer == OFFER_NOTHING; i++) {
        if (memmem(name, length, offers[i].part, strlen(offers[i].part)) != NULL) {
            taken.offer = offers[i].offer;
        }
    }
    return taken;
}

static Placeholder placeholder_of(const Flag *flag) {
    return take_placeholder(&(const char *){flag->value});
}

static void print_choices(Placeholder placeholder) {
    for (int i = 0; i < placeholder.length; i++) {
        putchar(placeholder.name[i] == '|' ? ' ' : placeholder.name[i]);
    }
}

/* Prints the argument that makes compgen offer the placeholder's values. */
static void print_bash_offer(Placeholder placeholder) {
    if (placeholder.offer == OFFER_CHOICES) {
        fputs("'-W", stdout);
        print_choices(placeholder);
        fputs("' ", stdout);
    } else {
        printf("%s ", placeholder.offer == OFFER_FOLDERS ? "-d"
                      : placeholder.offer == OFFER_FILES ? "-f"
                                                         : "--");
    }
}

static void print_bash_case(const Command *command) {
    printf("    %s) flags+='", command->name);
    for (size_t i = 0; i < count_flags(command); i++) {
        printf(" --%s", command->flags[i].name);
    }
    fputs("' values=( ", stdout);
    for (size_t i = 0; i < count_flags(command); i++) {
        if (command->flags[i].value != NULL) {
            printf("[--%s]=", command->flags[i].name);
            print_bash_offer(placeholder_of(&command->flags[i]));
        }
    }
    fputs(") operands=( ", stdout);
    const char *list = command->operands;
    for (Placeholder operand; (operand = take_placeholder(&list)).length > 0;) {
        print_bash_offer(operand);
    }
    puts(") ;;");
}

/* The part of the bash function after the cases. Bash splits --name=value into three words. */
static const char bash_ending[] =
    "    esac\n"
    "    for word in \"${COMP_WORDS[@]:2:COMP_CWORD>2?COMP_CWORD-2:0}\"; do\n"
    "        if [[ $offer ]]; then\n"
    "            [[ $word == = ]] || offer=\n"
    "        elif [[ $word == -?* ]]; then\n"
    "            offer=${values[$word]-}\n"
    "        else\n"
    "            operands=(\"${operands[@]:1}\")\n"
    "        fi\n"
    "    done\n"
    "    [[ $offer && $current == = ]] && current=\n"
    "    [[ ! $offer && $current == -* ]] && offer=-W$flags\n"
    "    offer=${offer:-${operands[0]:--W$flags}}\n"
    "    COMPREPLY=()\n"
    "    [[ $offer == -- ]] && return\n"
    "    [[ $offer == -[df] ]] && compopt -o filenames 2>/dev/null\n"
    "    mapfile -t COMPREPLY < <(compgen \"$offer\" -- \"$current\")\n"
    "}\n"
    "complete -F _pawl pawl\n";

void print_bash_completion(const Command *const *commands) {
    fputs("# Bash completion for pawl, made by its build.\n"
          "_pawl() {\n"
          "    local current=${COMP_WORDS[COMP_CWORD]} flags=--help offer= word\n"
          "    local -a operands=()\n"
          "    local -A values=()\n"
          "    case $( ((COMP_CWORD > 1)) && printf %s \"${COMP_WORDS[1]}\") in\n"
          "    '' | help) flags+=' --version' operands=('-W",
          stdout);
    for (const Command *const *command = commands; *command != NULL; command++) {
        printf("%s ", (*command)->name);
    }
    puts("help') ;;");
    for (; *commands != NULL; commands++) {
        print_bash_case(*commands);
    }
    fputs(bash_ending, stdout);
}

/* Escapes text for use inside single quotes, in a specification for zsh's _arguments. */
static void print_zsh_text(const char *text) {
    for (; *text != '\0'; text++) {
        fputs(*text == '\'' ? "'\\'" : strchr("[]:\\", *text) != NULL ? "\\" : "", stdout);
        putchar(*text);
    }
}

static void print_zsh_offer(Placeholder placeholder) {
    printf(":%s%.*s:", placeholder.optional ? ":" : "", placeholder.length, placeholder.name);
    if (placeholder.offer == OFFER_CHOICES) {
        putchar('(');
        print_choices(placeholder);
        putchar(')');
    } else {
        fputs(placeholder.offer == OFFER_FOLDERS ? "_files -/"
              : placeholder.offer == OFFER_FILES ? "_files"
                                                 : " ",
              stdout);
    }
}

static void print_zsh_case(const Command *command) {
    printf("%s) _arguments -S '--help[" HELP_SUMMARY "]'", command->name);
    for (size_t i = 0; i < count_flags(command); i++) {
        const Flag *flag = &command->flags[i];
        printf(" \\\n    '--%s%s[", flag->name, flag->value != NULL ? "=" : "");
        print_zsh_text(flag->help);
        putchar(']');
        if (flag->value != NULL) {
            print_zsh_offer(placeholder_of(flag));
        }
        putchar('\'');
    }
    const char *list = command->operands;
    for (Placeholder operand; (operand = take_placeholder(&list)).length > 0;) {
        fputs(" \\\n    '", stdout);
        print_zsh_offer(operand);
        putchar('\'');
    }
    puts(" ;;");
}

void print_zsh_completion(const Command *const *commands) {
    puts("#compdef pawl\n# Made by pawl's build.\nlocal -a subcommands=(");
    for (const Command *const *command = commands; *command != NULL; command++) {
        printf("    '%s:", (*command)->name);
        print_zsh_text((*command)->summary);
        puts("'");
    }
    puts(")\n"
         "if ((CURRENT == 2)) || [[ $words[2] == help ]]; then\n"
         "    _describe command subcommands\n"
         "    return\n"
         "fi\n"
         "shift words\n"
         "((CURRENT--))\n"
         "case $words[1] in");
    for (; *commands != NULL; commands++) {
        print_zsh_case(*commands);
    }
    puts("esac");
}
