/* Readings of the oldest generation's size, taken between samples at next to no cost. Only a major
 * GC takes anything out of it, so a reading since the last one bounds all growth from then on. They
 * show when growth ended, where samples are too far apart to. */
#pragma once

#include "diag/Results.h"

enum { INTAKE_READINGS = 32 };

/* Zeroed, it is empty. */
typedef struct Intake {
    Reading readings[INTAKE_READINGS]; /* oldest first, with no major GC between them */
    size_t count;
} Intake;

/* Readings must come in order of time. */
void intakeRead(Intake *intake, Reading reading);
/* The last reading before the final quarter of a run of this length, or failing that the first one
 * in it. Zeroed if there is none. */
Reading intakeBeforeLastQuarter(const Intake *intake, double seconds);
