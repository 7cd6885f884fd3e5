/* What a report says in words, the same on a terminal and on the web page. Each function appends
 * printable text on one line, of bounded length. */
#pragma once

#include "report/text/PlaceText.h"

typedef enum Verdict { VERDICT_GOOD, VERDICT_UNSURE, VERDICT_BAD } Verdict;

Verdict verdictOf(const json_t *document);
bool documentIsStgrun(const json_t *document);
/* FINDING_KINDS for one that a later release added. */
FindingKind kindOfFinding(const json_t *finding);

/* A name from the target between two texts of ours. Appends nothing if the name is empty. */
void proseBetween(Text *out, const char *before, const char *name, const char *after);

/* "2 findings in Server", "no findings in Server". */
void proseVerdict(Text *out, const json_t *document);
/* Why growth was not judged, as a clause. */
void proseUnjudged(Text *out, const json_t *document);
/* The runtime, how the run ended, the samples and the peak. */
void proseRun(Text *out, const json_t *document);

/* What, how much and how fast. */
void proseFinding(Text *out, const json_t *finding);
/* "92% under Main.add (Main.hs:12) < Main.loop < Main.main" */
void proseCostCentres(Text *out, const json_t *finding);
/* The steps of a finding's or a holding's holder, or else of its path. A new reference, or NULL. */
json_t *proseHolder(const json_t *object);
bool holderHidesPath(const json_t *object);
/* Appends nothing unless other paths hold a fair part of the finding. */
void proseShared(Text *out, const json_t *finding);
/* The stable pointers and threads that were left. Appends nothing if there are none. */
void proseLeftovers(Text *out, const json_t *document);
/* The evidence and the cure. Appends nothing for a kind that a later release added. */
void proseCure(Text *out, const json_t *document, const json_t *finding);
const char *proseTrend(const json_t *holding);

/* Both append nothing unless some pointers led to no closure. */
void proseInvalidClosures(Text *out, uint64_t count);
void proseDamage(Text *out, const json_t *document);
/* Everything that limits how far the report can be trusted, one line each, newline-terminated. */
void proseCaveats(Text *out, const json_t *document, bool aboutGrowth);
