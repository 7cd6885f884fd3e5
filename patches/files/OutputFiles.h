/* The files that the runtime writes itself, such as the statistics. They are kept apart from the
 * inspector's files, and both are kept apart from the program's inputs. */
#pragma once

#include "report/Output.h"

/* Call it after startInspector. Ends the process if one of the inspector's files is an input. The
 * name must last as long as files are being opened. */
void startOutputFiles(const char *program);
/* Ends the process if the file cannot be written, is an input, or is another output. */
Output *openOutputFile(const char *path);
/* Writes the statistics and closes the files. Returns the status to exit with: a file that could
 * not be written turns success into failure. */
int finishOutputFiles(int status);

/* Says so if an argument of the program looks like a flag of ours that lacks its +RTS. */
void hintAtMisplacedFlag(void);
