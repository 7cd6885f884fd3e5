/* A whole run, with the outputs that the flags ask for: all that stgrun and rtscope have to call.
 * It has a Recorder for each of its processes, and combines their reports. One thread at a time may
 * use it, and runRenew and runFinish use the recorders that are still open. */
#pragma once

#include "report/Gate.h"
#include "report/OutputSet.h"
#include "report/Recorder.h"

typedef struct Run Run;

/* Opens every output, so that one which cannot be written is known before the program starts, and
 * writes nothing. `command` is the program and its arguments, NULL-terminated; the outputs get the
 * arguments only with --values. */
Run *runOpen(const Options *options, char *const command[], Error *error);
/* Closes its recorders too. */
void runClose(Run *run);

/* Before the first sample, the caller adds any outputs of its own and then protects its inputs. A
 * recorder itself protects the executable and the libraries of each heap that it is given. */
OutputSet *runOutputs(Run *run);

/* The process's profile goes to NAME.hp in the current folder, or to NAME.PID.hp if an earlier
 * process had that name. */
Recorder *runOpenProcess(Run *run, char *const command[], int pid, const char *name, Error *error);
/* Keeps the process's report. `findings` gets the number that are not accepted, plus one if the
 * heap is corrupt. False if there is no report; a failure to write is left for runFinish. */
bool runFinishProcess(Run *run, Recorder *recorder, const ProcessFacts *facts, size_t *findings,
                      Error *error);
void runCloseProcess(Run *run, Recorder *recorder);

/* A line about the run as a whole, in UTF-8. */
void runNote(Run *run, const char *text);
/* For runFinish to tell, when one of the caller's own outputs could not be written. */
void runNoteFailure(Run *run, const Error *failure);

/* While the run goes on: renews the files that a finding or --report-every has made due, or all of
 * them and the text if the user has `asked`. A failure that goes on is given only once, and does
 * not make the run fail. */
bool runRenew(Run *run, bool asked, Error *error);
/* When that next has work, on clockNow's clock. A sample, or the end of a process, may bring it
 * forward. */
double runRenewalDue(const Run *run);
/* Has runRenew keep a summary on stderr, if that is a terminal. */
void runShowSummary(Run *run);

/* Writes every output, from the processes that have finished. An output that fails does not stop
 * the others, and each is named: see Failures.h. */
bool runFinish(Run *run, RunTotals *totals, Error *error);

/* A run of one program whose process we do not follow: stgrun's own, or that of some cores. NAME is
 * the base name of command[0], without ".stg". */
Run *runOpenSingle(const Options *options, char *const command[], Recorder **recorder,
                   Error *error);
/* `ending` says how it ended, such as "exited with 0", and may be NULL. */
bool runFinishSingle(Run *run, const char *ending, RunTotals *totals, Error *error);
/* Says that we are a part of the program, which waits for us. Our cost is then its pauses. */
void runSetInProgram(Run *run);
