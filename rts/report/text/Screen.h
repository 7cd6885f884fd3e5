/* The layout of the text report: colours, wrapping and paths, and the optional sections. */
#pragma once

#include "report/Render.h"

typedef struct Screen {
    Text *out;
    const json_t *document;
    const TextStyle *style;
} Screen;

typedef enum Colour { PLAIN, BOLD, DIM, RED, GREEN, YELLOW, CYAN } Colour;

/* Holds until the next call. */
void screenColour(const Screen *screen, Colour colour);
void screenSay(const Screen *screen, Colour colour, const char *words);
/* A blank line, unless nothing has been said yet, and then the start of a heading. */
void screenHeading(const Screen *screen, const char *title);

/* These end the line. Further lines begin at column `indent`. */
void screenWrap(const Screen *screen, const char *words, size_t count, size_t indent);
/* Frees `words`. */
void screenWrapText(const Screen *screen, Text *words, size_t indent);
/* A name from the target, cut to fit the line. */
void screenName(const Screen *screen, const char *name);
/* Leaves out steps from the middle until the path fits about that many lines. */
void screenPath(const Screen *screen, const json_t *path, size_t lines);

/* One line: its size, its trend and its path. */
void showHolding(const Screen *screen, const json_t *holding);

void showRetainers(const Screen *screen);
void showFragmentation(const Screen *screen);
void showBlackholes(const Screen *screen);
void showSanity(const Screen *screen);
void showRulesToAdd(const Screen *screen);
void showUnusedRules(const Screen *screen);
