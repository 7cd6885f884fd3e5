#include "diag/Intake.h"

#include <string.h>

/* Of the run so far. At this spacing the readings reach back over more than a quarter of it. */
static const double SPACING = 0.01;

void intakeRead(Intake *intake, Reading reading)
{
    if (intake->count > 0) {
        const Reading *last = &intake->readings[intake->count - 1];
        /* A fall shows that the last reading was torn by the end of a major GC. */
        if (reading.majorCollections != last->majorCollections || reading.oldBytes < last->oldBytes)
            intake->count = 0;
        else if (reading.seconds - last->seconds < SPACING * reading.seconds)
            return;
    }
    if (intake->count == INTAKE_READINGS)
        memmove(intake->readings, intake->readings + 1, --intake->count * sizeof reading);
    intake->readings[intake->count++] = reading;
}

Reading intakeBeforeLastQuarter(const Intake *intake, double seconds)
{
    size_t at = 0;
    while (at + 1 < intake->count && intake->readings[at + 1].seconds <= 0.75 * seconds)
        at++;
    return intake->readings[at];
}
