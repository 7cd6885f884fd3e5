#include "LiveReports.h"

#include <math.h>

#include "Inspector.h"
#include "Timer.h"
#include "base/Clock.h"
#include "report/Run.h"

static double renewal_due = INFINITY; /* atomic; on clockNow's clock */

static void setDue(double due)
{
    __atomic_store(&renewal_due, &due, __ATOMIC_RELAXED);
}

void startLiveReports(void)
{
    setDue(isInspecting() ? runRenewalDue(inspectorRun()) : INFINITY);
}

void liveReportsTick(void)
{
    double due;
    __atomic_load(&renewal_due, &due, __ATOMIC_RELAXED);
    if (clockNow() >= due) {
        setDue(INFINITY);
        requestGC(false);
    }
}

void liveReportsAfterGC(void)
{
    if (!isInspecting())
        return;
    Run *run = inspectorRun();
    if (clockNow() >= runRenewalDue(run)) {
        uint64_t began = monotonicNanoseconds();
        Error error;
        if (!runRenew(run, false, &error))
            errorBelch("%s; the run goes on", error.message);
        chargeInspector(monotonicNanoseconds() - began);
    }
    setDue(runRenewalDue(run));
}
