/* A run of several processes. Its document is that of the process which matters most, with the
 * others' documents under "other_processes". */
#pragma once

#include "report/json/Document.h"

/* Index 0 is the top level. NULL past the last. */
const json_t *processAt(const json_t *document, size_t index);
bool processIsRunning(const json_t *document);
/* False for cores, and for one sample of a running process. */
bool documentIsOfRun(const json_t *document);
/* NULL if it has no sample. */
const json_t *processLatestSample(const json_t *document);

/* Whether it has a sample, or at least a check of its blocks. */
bool processWasSeen(const json_t *process);
/* The most that its heap is known to have risen. */
uint64_t processGrowth(const json_t *process);
/* Its heap grew, or may have, and that was not judged. */
bool processLacksEvidence(const json_t *process);

/* All but `whyUnjudged`. */
RunTotals processesTotals(const json_t *document);

/* Adds a document to an array of them. Once there are very many, the least important one that has
 * no finding and was seen whole is dropped, and `*dropped` counts it. One that lacks evidence
 * always stays, for the exit status. False if memory ran out. */
bool processesKeep(json_t *documents, json_t *document, size_t *dropped);
/* Makes one document of an array of at least one, which it changes. Gives a new reference, or NULL.
 * `notes` is an array of what there is to say about the run as a whole. */
json_t *processesCombine(json_t *documents, json_t *notes, Error *error);

/* Says how much of a run was not seen. Appends nothing if all of every run was. */
void proseUnseen(Text *out, const json_t *document);
/* "process 812: no findings in worker" */
void proseProcess(Text *out, const json_t *document);
/* Whether a process has more to show than that one line. */
bool processIsNotable(const json_t *document);
