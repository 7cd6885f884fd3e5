/* Draws the browser, and reads a line of input. */
#pragma once

#include "explore/Browser.h"

#define NCURSES_WIDECHAR 1
#define NCURSES_NOMACROS 1
#include <curses.h>

enum { ESCAPE = 27, DELETE = 127 };

/* Takes over the terminal. */
SCREEN *terminalOpen(Error *error);
void terminalClose(SCREEN *screen);

/* How many lines of a page the screen has room for. */
size_t terminalPageRows(void);
/* Fits the current page to the screen, scrolls it to its cursor, and draws it. */
void terminalDraw(Browser *browser);

/* A character, or a KEY_ code with `isSpecial`. */
typedef struct Key {
    wint_t code;
    bool isSpecial;
} Key;

/* False if the terminal has gone. */
bool terminalKey(Key *key);
/* False if the user gives up, or enters nothing. The caller frees the text either way. */
bool terminalAsk(Browser *browser, const char *prompt, Text *answer);
