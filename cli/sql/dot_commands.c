#include "dot_commands.h"

#include "tables/declaration.h"
#include <stdio.h>
#include <string.h>

static Outcome list_tables(SqlSession *session, const char *unused) {
    (void)unused;
    if (sql_session_refresh(session) != OUTCOME_DONE) {
        return OUTCOME_FAILED;
    }
    const SqlCatalog *catalog = &session->world->catalog;
    for (size_t i = 0; i < catalog->table_count; i++) {
        const SqlTable *table = &catalog->tables[i];
        printf("%-24s %s\n", table->name, sql_table_kind(table));
    }
    return OUTCOME_DONE;
}

static Outcome show_schema(SqlSession *session, const char *name) {
    if (sql_session_refresh(session) != OUTCOME_DONE) {
        return OUTCOME_FAILED;
    }
    const SqlCatalog *catalog = &session->world->catalog;
    bool is_found = name[0] == '\0';
    for (size_t i = 0; i < catalog->table_count; i++) {
        if (name[0] != '\0' && sqlite3_stricmp(name, catalog->tables[i].name) != 0) {
            continue;
        }
        char *declaration = sql_table_declaration(&catalog->tables[i]);
        if (declaration == NULL) {
            return report_failure("out of memory");
        }
        printf("%s;\n", declaration);
        sqlite3_free(declaration);
        is_found = true;
    }
    return is_found ? OUTCOME_DONE : report_failure("no such table: %s; .tables lists them", name);
}

static Outcome set_timer(SqlSession *session, const char *state) {
    if (state[0] != '\0' && strcmp(state, "on") != 0 && strcmp(state, "off") != 0) {
        return report_failure(".timer takes on or off");
    }
    session->shows_time = state[0] != '\0' ? strcmp(state, "on") == 0 : !session->shows_time;
    return OUTCOME_DONE;
}

static Outcome set_format(SqlSession *session, const char *name) {
    return result_format_parse(name, &session->style.format)
               ? OUTCOME_DONE
               : report_failure(".format takes table, csv or json");
}

static Outcome quit(SqlSession *session, const char *unused) {
    (void)unused;
    session->is_over = true;
    return OUTCOME_DONE;
}

static Outcome show_help(SqlSession *session, const char *unused);

static const struct {
    const char *name;
    const char *argument;
    const char *help;
    Outcome (*run)(SqlSession *session, const char *argument);
} dot_commands[] = {
    {".tables", "", "list the archetypes and components", list_tables},
    {".schema", "[TABLE]", "show columns, their types in Pawl, and indexes", show_schema},
    {".timer", "[on|off]", "say how long each statement takes", set_timer},
    {".format", "table|csv|json", "choose how rows are printed", set_format},
    {".help", "", "show this list", show_help},
    {".quit", "", "leave; so does Ctrl-D", quit},
    {".exit", "", "the same", quit},
};

static Outcome show_help(SqlSession *session, const char *unused) {
    (void)session, (void)unused;
    for (size_t i = 0; i < PAWL_COUNT(dot_commands); i++) {
        printf("%-8s%-16s%s\n", dot_commands[i].name, dot_commands[i].argument,
               dot_commands[i].help);
    }
    puts("A statement ends with ';'. Tab completes names, and Ctrl-C cancels.");
    return OUTCOME_DONE;
}

const char *dot_command_name(size_t number) {
    return number < PAWL_COUNT(dot_commands) ? dot_commands[number].name : NULL;
}

/* Takes the next word, without the semicolon or quotes that people add out of habit. */
static void take_word(const char **text, char word[SQL_NAME_SIZE]) {
    static const char separators[] = " \t\r\n;\"'";
    *text += strspn(*text, separators);
    const size_t length = strcspn(*text, separators);
    snprintf(word, SQL_NAME_SIZE, "%.*s", (int)length, *text);
    *text += length + strspn(*text + length, separators);
}

Outcome dot_command_run(SqlSession *session, const char *line) {
    char name[SQL_NAME_SIZE];
    char argument[SQL_NAME_SIZE];
    take_word(&line, name);
    take_word(&line, argument);
    for (size_t i = 0; i < PAWL_COUNT(dot_commands); i++) {
        if (strcmp(name, dot_commands[i].name) != 0) {
            continue;
        }
        if (line[0] != '\0' || (argument[0] != '\0' && dot_commands[i].argument[0] == '\0')) {
            return report_failure("usage: %s %s", name, dot_commands[i].argument);
        }
        const Outcome outcome = dot_commands[i].run(session, argument);
        fflush(stdout);
        return outcome;
    }
    return report_failure("there is no command %s; .help lists them", name);
}
