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

/* The length of the first line of `text`, which may end in LF, CRLF or CR. */
static size_t line_length(const char *text) {
    const size_t length = strcspn(text, "\r\n");
    return length + (text[length] != '\0') + (text[length] == '\r' && text[length + 1] == '\n');
}

/* SQLite ends a comment only at an LF, so one that ends in a CR would hide the lines after it. A CR
 * in a string must stay, and there a semicolon would not complete the statement. */
static void end_comment(SqlScript *script, const char *line) {
    if (script->length == 0 || script->text[script->length - 1] != '\r' ||
        strstr(line, "--") == NULL) {
        return;
    }
    char *ended = sqlite3_mprintf("%s\n;", script->text);
    if (ended == NULL || sqlite3_complete(ended)) {
        script->text[script->length - 1] = '\n';
    }
    sqlite3_free(ended);
}

static Outcome run_line(SqlScript *script, SqlSession *session, const char *line, uint64_t number) {
    const bool is_ready = sql_script_add_line(script, line);
    end_comment(script, line);
    if (script->length > 0 && !cell_is_utf8(line)) {
        /* SQLite would run it, and a string in it would match nothing. */
        return report_failure("line %" PRIu64 " is not UTF-8; save the SQL as UTF-8", number);
    }
    return is_ready ? sql_script_run(script, session) : OUTCOME_DONE;
}

Outcome sql_script_run_file(SqlSession *session, FILE *file, bool numbers_lines) {
    SqlScript script = {0};
    Outcome outcome = OUTCOME_DONE;
    char *text = NULL;
    size_t capacity = 0;
    for (uint64_t number = 1; outcome == OUTCOME_DONE && !session->is_over;) {
        const ssize_t length = getline(&text, &capacity, file);
        if (length < 0) { /* the last statement needs no semicolon */
            outcome = feof(file) ? sql_script_run(&script, session)
                                 : report_failure("cannot read the input: %s", strerror(errno));
            break;
        }
        if (strlen(text) != (size_t)length) {
            outcome =
                report_failure("line %" PRIu64 " has a zero byte; save the SQL as UTF-8", number);
        }
        for (char *line = text; outcome == OUTCOME_DONE && !session->is_over && *line != '\0';
             number++) {
            char *end = line + line_length(line);
            const char next = *end;
            *end = '\0';
            session->line = numbers_lines && script.length == 0 ? number : session->line;
            outcome = run_line(&script, session, line, number);
            *end = next;
            line = end;
        }
    }
    sql_script_clear(&script);
    free(text);
    return outcome;
}
