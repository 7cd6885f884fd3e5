/* A report with something in every part, built by hand. */
#pragma once

#include "report/json/Document.h"

/* Closes a script, a quote and a line, clears the screen, and is not UTF-8. */
#define HOSTILE_NAME "</script><img src=x>\"\\N;& a\033[2J\n\xc2\x9b\xe2\x80\xae\xff"

Report fullReport(void);
/* The same with HOSTILE_NAME for every string from the target. */
Report hostileReport(void);
/* As a run with every flag would make it. */
json_t *documentWithEverything(const Report *report);
