#include "shell.h"

#include "complete.h"
#include "script.h"
#include "terminal.h"

#include <fcntl.h>
#include <histedit.h>
#include <limits.h>
#include <locale.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { HISTORY_ENTRIES = 1000, LISTING_COLUMNS = 78 };

typedef struct {
    SqlSession *session;
    SqlScript script;
    FILE *screen;
    History *history;
    char history_path[PATH_MAX]; /* empty: none is kept */
} Shell;

static Shell *shell_of(EditLine *editor) {
    void *shell = NULL;
    el_get(editor, EL_CLIENTDATA, &shell);
    return shell;
}

static const char *prompt(EditLine *editor) {
    const Shell *shell = shell_of(editor);
    if (shell->script.length > 0) {
        return " ...> ";
    }
    return sqlite3_get_autocommit(shell->session->connection) ? "pawl> " : "pawl*> ";
}

static void list_candidates(const Shell *shell, const WordCompletion *completion) {
    size_t used = LISTING_COLUMNS;
    for (size_t i = 0; i < completion->count; i++) {
        const char *name = completion->candidates[i].text;
        const bool fits = used + strlen(name) < LISTING_COLUMNS;
        fprintf(shell->screen, "%s%s", fits ? "  " : "\n", name);
        used = (fits ? used + 2 : 0) + strlen(name);
    }
    fputc('\n', shell->screen);
}

static unsigned char on_tab(EditLine *editor, int key) {
    (void)key;
    const Shell *shell = shell_of(editor);
    const LineInfo *line = el_line(editor);
    const WordCompletion completion = complete_word(&shell->session->world->catalog, line->buffer,
                                                    (size_t)(line->cursor - line->buffer));
    unsigned char action = CC_REFRESH;
    if (completion.count == 0) { /* a pasted tab must go on separating words */
        el_insertstr(editor, " ");
    } else if (completion.count == 1 || strlen(completion.common.text) > completion.typed_length) {
        el_deletestr(editor, (int)completion.typed_length);
        el_insertstr(editor, completion.common.text);
    } else {
        list_candidates(shell, &completion);
        action = CC_REDISPLAY;
    }
    free(completion.candidates);
    return action;
}

static void open_history(Shell *shell) {
    const char *chosen = getenv("PAWL_HISTORY");
    const char *home = getenv("HOME");
    if (chosen != NULL) {
        snprintf(shell->history_path, sizeof shell->history_path, "%s", chosen);
    } else if (home != NULL) {
        snprintf(shell->history_path, sizeof shell->history_path, "%s/.pawl_history", home);
    }
    /* libedit changes the permissions of the history file, so that must not be /dev/null. */
    struct stat file;
    if (stat(shell->history_path, &file) == 0 && !S_ISREG(file.st_mode)) {
        shell->history_path[0] = '\0';
    }
    HistEvent event;
    history(shell->history, &event, H_SETSIZE, HISTORY_ENTRIES);
    history(shell->history, &event, H_SETUNIQUE, 1);
    history(shell->history, &event, H_LOAD, shell->history_path);
}

/* Statements may hold a world's data, so a new file is private from the start. Left to itself,
 * libedit may create it readable by all, and restrict it only afterwards. */
static void save_history(Shell *shell) {
    const int file = open(shell->history_path, O_WRONLY | O_CREAT | O_CLOEXEC, S_IRUSR | S_IWUSR);
    if (file >= 0) {
        close(file);
        HistEvent event;
        history(shell->history, &event, H_SAVE, shell->history_path);
    }
}

/* Adds to the history and saves it at once, so that a shell that is killed loses nothing. */
static void remember(Shell *shell) {
    char *text = shell->script.text;
    if (text[shell->script.length - 1] == '\n') {
        text[shell->script.length - 1] = '\0';
    }
    HistEvent event;
    history(shell->history, &event, H_ENTER, text);
    save_history(shell);
}

static void configure(EditLine *editor, Shell *shell) {
    el_set(editor, EL_CLIENTDATA, shell);
    el_set(editor, EL_PROMPT, prompt);
    el_set(editor, EL_EDITOR, "emacs");
    el_set(editor, EL_GETCFN, terminal_read_key);
    el_set(editor, EL_HIST, history, shell->history);
    /* el_set would copy these two strings and never free them, so el_wset is used. */
    el_wset(editor, EL_ADDFN, L"complete", L"Complete a name", on_tab);
    el_set(editor, EL_BIND, "^I", "complete", NULL);
    el_set(editor, EL_BIND, "^R", "em-inc-search-prev", NULL);
    el_set(editor, EL_BIND, "^W", "ed-delete-prev-word", NULL);
    el_set(editor, EL_BIND, "\\e[3~", "ed-delete-next-char", NULL);
    el_source(editor, NULL);
}

static void converse(EditLine *editor, Shell *shell) {
    while (!shell->session->is_over) {
        sql_is_cancelled = 0;
        int count = 0;
        const char *line = el_gets(editor, &count);
        if (line == NULL || sql_is_cancelled) {
            shell->session->is_over = !sql_is_cancelled;
            sql_script_clear(&shell->script);
            fputc('\n', shell->screen);
        } else if (sql_script_add_line(&shell->script, line)) {
            remember(shell);
            (void)sql_script_run(&shell->script, shell->session);
        }
    }
}

Outcome sql_shell_run(SqlSession *session) {
    /* Without a locale for UTF-8, libedit drops every letter beyond ASCII. */
    if (setlocale(LC_CTYPE, "") == NULL || MB_CUR_MAX == 1) {
        setlocale(LC_CTYPE, "C.UTF-8");
    }
    Shell shell = {.session = session,
                   .screen = isatty(STDOUT_FILENO) ? stdout : stderr,
                   .history = history_init()};
    if (shell.history == NULL) {
        return report_failure("out of memory");
    }
    terminal_catch_signals();
    EditLine *editor = el_init("pawl", stdin, shell.screen, stderr);
    if (editor == NULL) {
        history_end(shell.history);
        return report_failure("cannot start the line editor");
    }
    open_history(&shell);
    configure(editor, &shell);
    fprintf(shell.screen, "Pawl %s, %s. Try .tables or .help; Ctrl-D leaves.\n", pawl_version(),
            session->writes ? "writing" : "read-only");
    session->is_interactive = true;
    converse(editor, &shell);
    el_end(editor);
    history_end(shell.history);
    return session->world != NULL ? OUTCOME_DONE : OUTCOME_FAILED;
}
