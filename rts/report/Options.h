/* The flags that stgrun and rtscope share. Each has one spelling, parsed in one place. */
#pragma once

#include "base/Error.h"
#include "report/ProcessFacts.h"

#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

enum { MAX_IGNORES = 64, MAX_IGNORE_FILES = 8 };

/* Strings point into the words that were parsed. */
typedef struct Options {
    bool leakReport;
    const char *leakReportFile; /* NULL: stderr */
    int leakExitCode;           /* -1: none */
    const char *ignores[MAX_IGNORES], *ignoreFiles[MAX_IGNORE_FILES];
    size_t ignoreCount, ignoreFileCount;
    bool record, replay;
    bool joinsLate; /* no flag: the command studies a program that it did not start */
    bool hideAddresses, blackholes, fragmentation, sanity;
    bool values;                         /* the outputs may hold the program's own data */
    bool profileTypes, profileRetainers; /* -hT, -hr */
    bool profileCostCentres;             /* -hc */
    bool profileInfoTables;              /* -hi */
    const char *sourceFolder;
    unsigned setLimit, labelLength; /* -R, -L */
    double interval;                /* -i; negative: adapt */
    double reportEvery;             /* 0: only at the end; negative: the default */
    uint64_t maxLive;               /* 0: no budget */
    size_t workStack;
    const char *jsonFile, *htmlFile, *foldedFile, *thunkGraphFile, *metricsFile, *eventlogFile;
    const char *sarifFile;
} Options;

typedef enum FlagResult { FLAG_TAKEN, FLAG_UNKNOWN, FLAG_BAD } FlagResult;

Options optionsDefault(void);
/* One word, such as "-R4" or "--json=x.json". FLAG_BAD: it is ours, but wrong as `error` says. */
FlagResult optionsParse(Options *options, const char *word, Error *error);
/* Fails unless it is a KIND[:TEXT] of --ignore. */
bool optionsCheckRule(const char *rule, Error *error);
/* Gives what follows a number without a sign, or NULL if there is none. */
const char *optionsReadDecimal(const char *text, double *result);
/* Bytes, spelt as in GHC's +RTS -M. */
bool optionsReadSize(const char *text, double *result);
/* For a hint: would this argument of a program be a flag of ours, and hardly anyone else's? */
bool optionsRecognise(const char *word);
/* True if any flag asks for samples of the heap. */
bool optionsWantSamples(const Options *options);
bool optionsWantProfile(const Options *options);
/* A line or two for each flag, for --help and +RTS -?. */
void optionsPrintHelp(FILE *out);
