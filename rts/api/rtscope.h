/* librtscope: finds space leaks in a GHC program's cores, or in its running process.
 * The manual page rtscope(3) says more.
 *
 * A function that fails gives NULL or false, and fills in `error` unless that is NULL. One thread
 * at a time may use a handle. The three functions that close a handle accept NULL. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct RtscopeError {
    char message[512];
} RtscopeError;

typedef struct RtscopeTarget RtscopeTarget; /* a core or a process */
typedef struct RtscopeStudy RtscopeStudy;   /* samples of one run of one program */
typedef struct RtscopeReport RtscopeReport; /* what they show; it outlives the study */

/* `executable` replaces the one that the core names, and may be NULL. */
RtscopeTarget *rtscopeOpenCore(const char *path, const char *executable, RtscopeError *error);
/* The process is traced only while a sample is taken. */
RtscopeTarget *rtscopeOpenProcess(int pid, RtscopeError *error);
void rtscopeCloseTarget(RtscopeTarget *target);

RtscopeStudy *rtscopeOpenStudy(RtscopeError *error);
/* Adds the target's heap to the study. Give samples in the order in which they were taken; growth
 * needs at least three. After a failure the study goes on without that sample. */
bool rtscopeSample(RtscopeStudy *study, RtscopeTarget *target, RtscopeError *error);
void rtscopeCloseStudy(RtscopeStudy *study);

/* From the samples so far; more may follow. */
RtscopeReport *rtscopeGetReport(RtscopeStudy *study, RtscopeError *error);
/* From a file that --json wrote. */
RtscopeReport *rtscopeReadReport(const char *path, RtscopeError *error);
void rtscopeCloseReport(RtscopeReport *report);

/* The findings of every process in the report, the most important first. */
size_t rtscopeFindingCount(const RtscopeReport *report);
/* A field of a finding, by its name in the JSON report, such as "kind" or "bytes". If there is no
 * such string the first gives NULL, and if there is no such number the second gives 0. */
const char *rtscopeFindingString(const RtscopeReport *report, size_t index, const char *name);
double rtscopeFindingNumber(const RtscopeReport *report, size_t index, const char *name);

typedef enum RtscopeFormat {
    RTSCOPE_TEXT,
    RTSCOPE_JSON,
    RTSCOPE_HTML,
    RTSCOPE_FOLDED,
} RtscopeFormat;

/* The report in UTF-8. The caller frees it with free(). */
char *rtscopeRender(const RtscopeReport *report, RtscopeFormat format, RtscopeError *error);

#ifdef __cplusplus
}
#endif
