/* A study together with the outputs that the flags ask for: all that stgrun and rtscope have to
 * call. One thread at a time may use it. */
#pragma once

#include "diag/Study.h"
#include "report/Options.h"
#include "report/OutputSet.h"
#include "report/ProcessFacts.h"

typedef struct Recorder Recorder;

/* Opens every output, so that one which cannot be written is known before the program starts, and
 * writes nothing. `command` is the program and its arguments, NULL-terminated; the outputs get the
 * arguments only with --values. A profile goes to NAME.hp in the current folder, NAME being the
 * base name of command[0] without ".stg". */
Recorder *recorderOpen(const Options *options, char *const command[], Error *error);
void recorderClose(Recorder *recorder);

Study *recorderStudy(Recorder *recorder);
/* Before the first sample, the caller adds any outputs of its own and then protects its inputs. The
 * recorder itself protects the executable and the libraries of each heap that it is given. */
OutputSet *recorderOutputs(Recorder *recorder);

/* Analyses a heap, and appends it to the profile. If the profile cannot be written the study goes
 * on, and recorderFinish gives the error. */
bool recorderSample(Recorder *recorder, Heap *heap, const SampleFacts *facts, Error *error);

/* The last sample, whole; NULL if there is none, or if it failed. */
const Sample *recorderLastSample(const Recorder *recorder);

/* While the run goes on: renews the files that a finding or --report-every has made due, or all of
 * them and the text if the user has `asked`. It uses the recorders of the run's processes too. A
 * failure that goes on is given only once, and does not make the run fail. */
bool recorderRenew(Recorder *run, bool asked, Error *error);
/* When that next has work, on clockNow's clock. A sample, or a program's end, may bring it forward.
 */
double recorderRenewalDue(const Recorder *run);
/* Has recorderRenew keep a summary on stderr, if that is a terminal. */
void recorderShowSummary(Recorder *run);

/* Takes over a diff from diffOf, of the first heap and the last, for the report. */
struct json_t;
void recorderSetDiff(Recorder *recorder, struct json_t *diff);

/* Concludes and writes every output. `ending` says how the run ended, such as "exited with 0" or
 * "killed by SIGSEGV", and may be NULL. `findings` gets the number that --ignore does not accept,
 * plus one if the heap is corrupt. An output that fails does not stop the others. */
bool recorderFinish(Recorder *recorder, const char *ending, size_t *findings, Error *error);

/* After that: all that an exit status depends on. */
RunTotals recorderTotals(const Recorder *recorder);

/* For a run of several processes, the recorder from recorderOpen takes no sample and has the
 * outputs. Each program has one of these, with its own study and its own profile: NAME.hp, or
 * NAME.PID.hp if an earlier program had that name. Close it before the run's. */
Recorder *recorderOpenProcess(Recorder *run, char *const command[], int pid, const char *name,
                              Error *error);
/* As recorderFinish, but gives the report to the run's recorder and writes only the profile. */
bool recorderFinishProcess(Recorder *recorder, const ProcessFacts *facts, size_t *findings,
                           Error *error);
/* A line about the run as a whole, in UTF-8. */
void recorderNoteRun(Recorder *run, const char *text);
/* Writes every output, from the programs that have finished. */
bool recorderFinishRun(Recorder *run, RunTotals *totals, Error *error);

/* Renders a saved JSON report again: as text on stdout or in leakReportFile, and to the files that
 * the options name. */
bool renderSavedReport(const char *path, const Options *options, RunTotals *totals, Error *error);
