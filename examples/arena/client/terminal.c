#include "terminal.h"

#include <locale.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>
#include <wchar.h>

static struct termios usual;

bool terminal_enter(void) {
    if (isatty(STDOUT_FILENO) != 1 || tcgetattr(STDIN_FILENO, &usual) != 0) {
        return false;
    }
    struct termios raw = usual;
    raw.c_lflag &= ~(tcflag_t)(ICANON | ECHO);
    raw.c_cc[VMIN] = 1;
    /* Disable Ctrl-Z and Ctrl-\, which would leave the user's shell on the game's screen. */
    raw.c_cc[VSUSP] = raw.c_cc[VQUIT] = _POSIX_VDISABLE;
    (void)tcsetattr(STDIN_FILENO, TCSANOW, &raw);
    (void)setlocale(LC_CTYPE, "");
    /* A whole picture in one write does not flicker. */
    static char pending[1 << 16];
    (void)setvbuf(stdout, pending, _IOFBF, sizeof pending);
    printf("\033[?1049h\033[?25l\033[?7l"); /* another screen, no cursor, no wrapping */
    return true;
}

void terminal_leave(void) {
    printf("\033[?7h\033[?25h\033[?1049l");
    (void)fflush(stdout);
    (void)tcsetattr(STDIN_FILENO, TCSAFLUSH, &usual);
}

void terminal_size(int *columns, int *rows) {
    struct winsize size;
    const bool is_known = ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_row > 0;
    *columns = is_known ? size.ws_col : 80;
    *rows = is_known ? size.ws_row : 24;
}

void terminal_print_harmless(const char *text) {
    for (size_t left = strlen(text), size = 0; left > 0; text += size, left -= size) {
        wchar_t character = 0;
        size = mbrtowc(&character, text, left, &(mbstate_t){0});
        const bool is_character = size <= left;
        size = is_character ? size : 1;
        if (is_character && wcwidth(character) > 0) {
            (void)fwrite(text, 1, size, stdout);
        } else {
            putchar('?');
        }
    }
}
