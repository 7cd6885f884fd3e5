/* `rtscope explore`, the terminal browser. Only this folder uses ncurses, and only the rtscope
 * command links it. */
#pragma once

#include "attach/Arguments.h"

bool exploreCommand(const Arguments *arguments, Error *error);
