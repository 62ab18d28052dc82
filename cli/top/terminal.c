#include "cli/top/terminal.h"

#include <curses.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <term.h>
#include <termios.h>

#include "base/cleanup.h"

#define RESTORER_NAME "screen-restorer"

enum {
    LOG_END = 64 * 1024,
    ESCAPE_DELAY_MS = 50,
};

struct ebs_terminal {
    FILE *in;
    FILE *out;
    int errors; /* the original standard error */
    int log;    /* or -1 */
    SCREEN *screen;
    bool entered;
    pid_t restorer;
    int socket; /* the restorer reads a `state` from it at each change */
};

typedef struct {
    bool entered;
    struct termios outside;
    struct termios inside;
} state;

static void write_all(int fd, const char *bytes, size_t size)
{
    for (ssize_t written; size && (written = write(fd, bytes, size)) > 0; size -= (size_t)written)
        bytes += written;
}

static off_t log_start(const ebs_terminal *terminal)
{
    struct stat status;
    return fstat(terminal->log, &status) == 0 ? MAX(status.st_size - LOG_END, 0) : 0;
}

static void print_log(const ebs_terminal *terminal)
{
    static const char cut[] = "ebs: the application's earlier output is left out\n";
    static char bytes[LOG_END];
    off_t start = log_start(terminal);
    ssize_t size = pread(terminal->log, bytes, sizeof bytes, start);
    if (size <= 0)
        return;
    const char *line = start ? memchr(bytes, '\n', (size_t)size) : NULL;
    const char *first = line ? line + 1 : bytes;
    if (start)
        write_all(terminal->errors, cut, strlen(cut));
    write_all(terminal->errors, first, (size_t)(bytes + size - first));
}

void ebs_terminal_trim_log(const ebs_terminal *terminal)
{
    if (log_start(terminal))
        fallocate(terminal->log, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0,
                  log_start(terminal));
}

static bool can_move_cursor(void)
{
    int found;
    bool can = setupterm(NULL, STDOUT_FILENO, &found) == OK && tigetstr("cup");
    if (cur_term)
        del_curterm(cur_term);
    return can;
}

/* The shell may have been quicker, and set modes of its own, which then stay. */
static void restore(int fd, const state *last)
{
    static const char *const capabilities[] = {"sgr0", "cnorm", "rmkx", "rmcup"};
    for (size_t i = 0; i < G_N_ELEMENTS(capabilities); i++)
        putp(tigetstr(capabilities[i]) ?: "");
    fflush(stdout);
    struct termios now;
    if (tcgetattr(fd, &now) == 0 && now.c_lflag == last->inside.c_lflag &&
        now.c_iflag == last->inside.c_iflag && now.c_oflag == last->inside.c_oflag)
        tcsetattr(fd, TCSANOW, &last->outside);
}

static void G_GNUC_NORETURN restore_at_end(const ebs_terminal *terminal, int socket)
{
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, NULL);
    setsid();
    strncpy(program_invocation_name, RESTORER_NAME, strlen(program_invocation_name));
    prctl(PR_SET_NAME, RESTORER_NAME);
    close(terminal->socket);
    setupterm(NULL, STDOUT_FILENO, &(int){0});
    state last = {0};
    for (state next; recv(socket, &next, sizeof next, 0) == sizeof next;)
        last = next;
    if (last.entered)
        restore(STDOUT_FILENO, &last);
    print_log(terminal);
    _exit(0);
}

static void start_restorer(ebs_terminal *terminal)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
        return;
    terminal->socket = ends[0];
    terminal->restorer = fork();
    if (terminal->restorer == 0)
        restore_at_end(terminal, ends[1]);
    close(ends[1]);
}

static int copy_of(int fd)
{
    return fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
}

static void take_streams(const ebs_terminal *terminal)
{
    ebs_autoclose int nothing = open("/dev/null", O_RDWR | O_CLOEXEC);
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (isatty(fd))
            dup2(fd == STDIN_FILENO || terminal->log < 0 ? nothing : terminal->log, fd);
}

ebs_terminal *ebs_terminal_new(bool discards, ebs_notices *notices)
{
    if (!isatty(STDOUT_FILENO))
        return NULL;
    int keyboard =
        isatty(STDIN_FILENO) ? copy_of(STDIN_FILENO) : open("/dev/tty", O_RDONLY | O_CLOEXEC);
    if (keyboard < 0)
        return NULL;
    if (!can_move_cursor()) {
        ebs_notice(notices,
                   "the terminal's type, '%s', is unknown here or cannot move its cursor, so ebs "
                   "printed plain tables; TERM=xterm suits most terminals",
                   g_getenv("TERM") ?: "");
        close(keyboard);
        return NULL;
    }
    ebs_terminal *terminal = g_new(ebs_terminal, 1);
    *terminal = (ebs_terminal){.in = fdopen(keyboard, "r"),
                               .out = fdopen(copy_of(STDOUT_FILENO), "w"),
                               .errors = copy_of(STDERR_FILENO),
                               .log = discards ? -1 : memfd_create("log", MFD_CLOEXEC),
                               .socket = -1};
    fcntl(terminal->log, F_SETFL, O_APPEND);
    start_restorer(terminal);
    take_streams(terminal);
    return terminal;
}

void ebs_terminal_give_back(const ebs_terminal *terminal)
{
    dup2(terminal->errors, STDERR_FILENO);
}

void ebs_terminal_free(ebs_terminal *terminal)
{
    if (!terminal)
        return;
    if (terminal->restorer > 0) {
        kill(terminal->restorer, SIGKILL);
        waitpid(terminal->restorer, NULL, 0);
    }
    if (terminal->screen)
        delscreen(terminal->screen);
    print_log(terminal);
    ebs_terminal_give_back(terminal);
    close(terminal->errors);
    ebs_close(&terminal->log);
    ebs_close(&terminal->socket);
    fclose(terminal->in);
    fclose(terminal->out);
    g_free(terminal);
}

int ebs_terminal_keyboard(const ebs_terminal *terminal)
{
    return fileno(terminal->in);
}

static void do_nothing(int number G_GNUC_UNUSED)
{
}

/* The run loop sees to signals, and ncurses leaves alone those that have a handler. */
static SCREEN *start_ncurses(const ebs_terminal *terminal)
{
    static const int numbers[] = {SIGTSTP, SIGINT, SIGTERM, SIGWINCH};
    struct sigaction original[G_N_ELEMENTS(numbers)];
    for (size_t i = 0; i < G_N_ELEMENTS(numbers); i++)
        sigaction(numbers[i], &(struct sigaction){.sa_handler = do_nothing}, &original[i]);
    SCREEN *screen = newterm(NULL, terminal->out, terminal->in);
    for (size_t i = 0; i < G_N_ELEMENTS(numbers); i++)
        sigaction(numbers[i], &original[i], NULL);
    if (!screen)
        return NULL;
    cbreak();
    noecho();
    nonl();
    nodelay(stdscr, TRUE);
    keypad(stdscr, TRUE);
    set_escdelay(ESCAPE_DELAY_MS);
    typeahead(-1);
    curs_set(0);
    return screen;
}

static void follow_size(const ebs_terminal *terminal)
{
    struct winsize size;
    if (ioctl(fileno(terminal->out), TIOCGWINSZ, &size) == 0 && size.ws_row && size.ws_col &&
        is_term_resized(size.ws_row, size.ws_col)) {
        resize_term(size.ws_row, size.ws_col);
        clearok(curscr, TRUE);
    }
}

bool ebs_terminal_enter(ebs_terminal *terminal)
{
    int fd = fileno(terminal->out);
    pid_t foreground = tcgetpgrp(fd);
    if (foreground > 0 && foreground != getpgrp())
        return false;
    if (!terminal->entered) {
        state now = {.entered = true};
        tcgetattr(fd, &now.outside);
        if (!terminal->screen && !(terminal->screen = start_ncurses(terminal)))
            return false;
        erase();
        refresh();
        tcgetattr(fd, &now.inside);
        send(terminal->socket, &now, sizeof now, MSG_NOSIGNAL);
        terminal->entered = true;
    }
    follow_size(terminal);
    return true;
}

void ebs_terminal_leave(ebs_terminal *terminal)
{
    if (!terminal->entered)
        return;
    endwin();
    send(terminal->socket, &(state){0}, sizeof(state), MSG_NOSIGNAL);
    terminal->entered = false;
}
