#include "cli/help.h"

#include "cli/arguments.h"
#include "cli/figures.h"

void write_overview(FILE *file, const Command *const *commands) {
    fputs("pawl: " PROGRAM_SUMMARY "\n\nUsage: pawl COMMAND [ARGUMENT...]\n\nCommands:\n", file);
    for (; *commands != NULL; commands++) {
        fprintf(file, "  %-9s %s\n", (*commands)->name, (*commands)->summary);
    }
    fputs("\n\"pawl COMMAND --help\" gives a command's options and an example.\n"
          "\"pawl --version\" gives the version.\n",
          file);
}

void print_help(const Command *command) {
    printf("Usage: pawl %s %s%s\n\n%s.\n\n%s\n\nOptions:\n", command->name, command->operands,
           count_flags(command) > 0 ? " [OPTION...]" : "", command->summary, command->details);
    FigureTable options = {.alignments = "ll"};
    for (size_t i = 0; i < count_flags(command); i++) {
        const Flag *flag = &command->flags[i];
        figures_add(&options, "  --%s%s%s\t%s", flag->name, flag->value != NULL ? " " : "",
                    flag->value != NULL ? flag->value : "", flag->help);
    }
    figures_add(&options, "  --help\t" HELP_SUMMARY);
    figures_print(&options);
    printf("\nExample:\n  %s\n", command->example);
}

/* Prints one line as roff, and returns the start of the next. Dashes and apostrophes are escaped,
 * or roff would print typographic ones, which a shell does not accept. */
static const char *print_roff_line(const char *text) {
    fputs("\\&", stdout);
    for (; *text != '\0' && *text != '\n'; text++) {
        const char *escape = *text == '\\'   ? "\\e"
                             : *text == '-'  ? "\\-"
                             : *text == '\'' ? "\\(aq"
                                             : (const char[]){*text, '\0'};
        fputs(escape, stdout);
    }
    putchar('\n');
    return *text == '\n' ? text + 1 : text;
}

/* Prints text as roff. An empty line separates paragraphs, and an indented line is not reflowed. */
static void print_roff(const char *text) {
    while (*text != '\0') {
        const bool is_literal = *text == ' ';
        fputs(is_literal ? ".nf\n" : *text == '\n' ? ".PP\n" : "", stdout);
        text = *text == '\n' ? text + 1 : print_roff_line(text);
        fputs(is_literal ? ".fi\n" : "", stdout);
    }
}

static void print_man_section(const Command *command) {
    printf(".SS pawl %s %s\n", command->name, command->operands);
    print_roff(command->summary);
    puts(".PP");
    print_roff(command->details);
    for (size_t i = 0; i < count_flags(command); i++) {
        const Flag *flag = &command->flags[i];
        printf(".TP\n\\fB\\-\\-%s\\fR \\fI%s\\fR\n", flag->name,
               flag->value != NULL ? flag->value : "");
        print_roff(flag->help);
    }
    puts(".PP\nExample:\n.RS 4\n.EX");
    print_roff(command->example);
    puts(".EE\n.RE");
}

void print_man_page(const Command *const *commands) {
    puts(".TH PAWL 1 \"\" \"Pawl " PAWL_VERSION "\" \"User Commands\"\n"
         ".nr HY 0\n.nh\n.ad l\n"
         ".SH NAME\npawl \\- " PROGRAM_SUMMARY "\n"
         ".SH SYNOPSIS");
    for (const Command *const *command = commands; *command != NULL; command++) {
        printf(".B pawl %s\n%s%s\n.br\n", (*command)->name, (*command)->operands,
               count_flags(*command) > 0 ? " [OPTION...]" : "");
    }
    puts(".B pawl \\-\\-version\n.SH DESCRIPTION");
    print_roff("A world is the folder in which a game keeps its state. It stores its own schema,\n"
               "so no command needs the game's program.\n\n"
               "Options may come anywhere after the command, as --name VALUE or --name=VALUE.\n"
               "After -- every word is an argument. Each command takes --help. Errors go to\n"
               "standard error, and so does progress if that is a terminal.\n\n"
               "A file that create, import or load reads is UTF-8, unless it starts with a\n"
               "byte-order mark or --encoding names another of the encodings that iconv -l\n"
               "lists. A mark that disagrees with the option is refused.");
    puts(".SH COMMANDS");
    for (; *commands != NULL; commands++) {
        print_man_section(*commands);
    }
    puts(".SH EXIT STATUS\n.TP\n0\nSuccess.\n.TP\n1\nA failure.\n.TP\n2\nWrong usage.");
}
