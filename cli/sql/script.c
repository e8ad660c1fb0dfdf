#include "script.h"

#include "cli/memory.h"
#include "cli/table/cell.h"
#include "dot_commands.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

bool sql_script_add_line(SqlScript *script, const char *line) {
    if (script->length == 0) {
        static const char byte_order_mark[] = "\xef\xbb\xbf";
        line += strncmp(line, byte_order_mark, strlen(byte_order_mark)) == 0
                    ? strlen(byte_order_mark)
                    : 0;
        line += strspn(line, " \t\r\n");
        if (line[0] == '\0' || strncmp(line, "--", 2) == 0) {
            return false;
        }
    }
    const size_t length = strlen(line);
    for (size_t i = 0; i <= length; i++) {
        script->text = must_extend(script->text, script->length + i, 1);
        script->text[script->length + i] = line[i];
    }
    script->length += length;
    /* sqlite3_complete reads all of the text, so ask only after a line that may end it. */
    return script->text[0] == '.' || ((strchr(line, ';') != NULL || strstr(line, "*/") != NULL) &&
                                      sqlite3_complete(script->text));
}

void sql_script_clear(SqlScript *script) {
    free(script->text);
    *script = (SqlScript){0};
}

Outcome sql_script_run(SqlScript *script, SqlSession *session) {
    const char *text = script->length > 0 ? script->text : "";
    const Outcome outcome =
        text[0] == '.' ? dot_command_run(session, text) : sql_session_run(session, text);
    sql_script_clear(script);
    return outcome;
}

Outcome sql_script_run_file(SqlSession *session, FILE *file, bool numbers_lines) {
    SqlScript script = {0};
    Outcome outcome = OUTCOME_DONE;
    char *line = NULL;
    size_t capacity = 0;
    for (uint64_t number = 1; outcome == OUTCOME_DONE && !session->is_over; number++) {
        const ssize_t length = getline(&line, &capacity, file);
        if (length < 0) { /* the last statement needs no semicolon */
            outcome = feof(file) ? sql_script_run(&script, session)
                                 : report_failure("cannot read the input: %s", strerror(errno));
            break;
        }
        session->line = numbers_lines && script.length == 0 ? number : session->line;
        const bool is_ready = sql_script_add_line(&script, line);
        if (strlen(line) != (size_t)length) {
            outcome =
                report_failure("line %" PRIu64 " has a zero byte; save the SQL as UTF-8", number);
        } else if (script.length > 0 && !cell_is_utf8(line)) {
            /* SQLite would run it, and a string in it would match nothing. */
            outcome =
                report_failure("line %" PRIu64 " is not UTF-8; save the SQL as UTF-8", number);
        } else if (is_ready) {
            outcome = sql_script_run(&script, session);
        }
    }
    sql_script_clear(&script);
    free(line);
    return outcome;
}
