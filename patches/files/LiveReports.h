/* --report-every: the reports' files are renewed while the program runs. */
#pragma once

void startLiveReports(void);
/* For the ticker. */
void liveReportsTick(void);
/* Needs the world stopped. */
void liveReportsAfterGC(void);
