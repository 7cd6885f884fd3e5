/* A saved core of a running process, for a program that embeds us. */
#pragma once

#include "base/Error.h"

/* Does what `rtscope attach --save=PATH PID` does. */
bool saveCoreOfProcess(int pid, const char *path, Error *error);
