/* What the parts of the recorder share. */
#pragma once

#include "report/Recorder.h"
#include "report/ReportFiles.h"
#include "report/export/Profile.h"

struct Recorder {
    Options options;
    Pool pool;
    char **command;
    Study *study;
    Outputs outputs;
    Profile profile;
    Outcome profiling, protecting;
    bool progressShown;
    Recorder *run; /* the recorder of the whole run, if this is of one of its processes */
    /* Of a whole run: */
    json_t *documents, *notes;
    size_t dropped;
    VECTOR(const char *) profileNames;
};
