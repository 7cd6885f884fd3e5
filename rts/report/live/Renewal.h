/* When a run's files are renewed while it goes on, and the writing of them.
 *
 * A whole document costs too much to build after each sample. So a sample is followed only by a
 * preview: a brief document, which is enough for the summary and to see whether a finding is new.
 * The files are renewed when one is, at each --report-every, and when the user asks.
 *
 * `events` is any count that rises whenever the report may have changed. */
#pragma once

#include "base/Table.h"
#include "report/ReportFiles.h"
#include "report/live/Summary.h"

/* Times are on clockNow's clock. */
typedef struct Renewal {
    const Options *options;
    Outputs *outputs;
    double filesDue, previewDue;
    uint64_t eventsPreviewed;
    Table findingsSeen;
    Summary summary;
    bool showsSummary, summaryIsErased, isFailing, isOver;
    /* Of the round in hand: */
    bool asked, hasNewFinding, wrote;
    double stepBegan; /* on the thread's own clock */
    Failures failures;
} Renewal;

void renewalBegin(Renewal *renewal, const Options *options, Outputs *outputs);
void renewalEnd(Renewal *renewal);
double renewalDue(const Renewal *renewal, uint64_t events);
/* In place of a round, while there is nothing to report. */
void renewalSkip(Renewal *renewal, uint64_t events);

/* One round, in this order. A step takes over its document, which is NULL if it could not be built;
 * `failures.latest` then says why. */
void renewalStart(Renewal *renewal, bool asked);
bool renewalWantsPreview(const Renewal *renewal, uint64_t events);
void renewalPreview(Renewal *renewal, json_t *brief, uint64_t events);
bool renewalWantsFiles(const Renewal *renewal);
void renewalWrite(Renewal *renewal, json_t *document);
/* A failure that goes on is given only once, unless the user has asked. */
bool renewalSucceeded(Renewal *renewal, Error *error);
