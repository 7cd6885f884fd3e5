/* Notes the calls that add to the study's suspects, a few after each sample. */
#pragma once

#include "Primitives.h"

/* It changes only while the world is stopped. */
extern bool watching_writers;

void startWriterWatch(void);
void finishWriterWatch(void);
/* Runs a primitive whose arguments have been checked. */
StgClosure *runWatched(const PrimitiveCall *call);
