/* The findings of one process as plain HTML: a row of the page's summary for each, which links to a
 * card with the rest. */
#pragma once

#include "report/json/Document.h"

typedef struct FindingList {
    const json_t *process;
    size_t processIndex; /* as for processAt */
    bool ignored;        /* those that --ignore accepted, in place of the others */
    size_t limit;
} FindingList;

void htmlSummaryRows(Text *out, FindingList list, bool namesProcess);
void htmlCards(Text *out, FindingList list);
