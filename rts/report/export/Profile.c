/* hp2ps reads a profile as words. A band's name must be one word that is no number, string or
 * keyword; times must not go back; and the samples must span some time. */
#include "report/export/Profile.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { JOB_COLUMNS = 200, NAME_COLUMNS = 1000 };

static bool isKeyword(const char *word)
{
    static const char *const KEYWORDS[] = {"JOB",  "DATE",         "SAMPLE_UNIT", "VALUE_UNIT",
                                           "MARK", "BEGIN_SAMPLE", "END_SAMPLE"};
    for (size_t i = 0; i < COUNT_OF(KEYWORDS); i++)
        if (strcmp(word, KEYWORDS[i]) == 0)
            return true;
    return false;
}

static void putWord(Text *text, const char *name, size_t columns)
{
    size_t start = text->length;
    textLegend(text, name, columns);
    textReplace(text, start, " \"", '_');
}

static void putJob(Text *text, char *const command[])
{
    Text job = {0};
    for (size_t i = 0; command[i] && job.length <= JOB_COLUMNS; i++)
        textFormat(&job, "%s%s", i ? " " : "", i ? command[i] : basename(command[i]));
    size_t start = text->length;
    textName(text, textString(&job), JOB_COLUMNS);
    textReplace(text, start, "\"()\\", '_'); /* hp2ps copies the job into a PostScript string */
    text->failed |= job.failed;
    textFree(&job);
}

static void putTime(Text *text, const char *keyword, uint64_t microseconds)
{
    textFormat(text, "%s %" PRIu64 ".%06" PRIu64 "\n", keyword, microseconds / 1000000,
               microseconds % 1000000);
}

bool profileBegin(Profile *profile, char *const command[], Error *error)
{
    char date[64] = "";
    time_t now = time(NULL);
    struct tm local;
    if (localtime_r(&now, &local))
        strftime(date, sizeof date, "%a %b %e %H:%M %Y", &local);
    Text *text = &profile->text, *listing = &profile->listing;
    textPut(text, "JOB \"");
    putJob(text, command);
    textFormat(text, "\"\nDATE \"%s\"\nSAMPLE_UNIT \"seconds\"\nVALUE_UNIT \"bytes\"\n", date);
    putTime(text, "BEGIN_SAMPLE", 0);
    putTime(text, "END_SAMPLE", 0);
    textPut(listing, "Retainer sets of ");
    putJob(listing, command);
    textFormat(listing, ", %s\n\n", date);
    return !(text->failed || listing->failed) || failNoMemory(error);
}

static bool flush(Profile *profile, Error *error)
{
    bool done = (!profile->sets || outputAppend(profile->sets, &profile->listing, error)) &&
                outputAppend(profile->samples, &profile->text, error);
    textTruncate(&profile->text, 0);
    textTruncate(&profile->listing, 0);
    return done;
}

static void putCensus(Text *text, const Sample *sample)
{
    const CensusRow *rows = sample->sites ? sample->sites : sample->census;
    size_t count = sample->sites ? sample->siteCount : sample->censusCount;
    for (const CensusRow *row = rows; row < rows + count; row++) {
        if (!*row->name || isdigit((unsigned char)*row->name) || isKeyword(row->name))
            textPut(text, "_");
        putWord(text, row->name, NAME_COLUMNS);
        textFormat(text, "\t%" PRIu64 "\n", row->bytes);
    }
}

static bool isMany(const RetainerRow *row)
{
    return row->nameCount == 1 && strcmp(row->names[0], "MANY") == 0;
}

/* The id always stays, however short the label: it keeps two sets from sharing a band. */
static void putSetLabel(Text *text, const RetainerRow *row, size_t labelLength)
{
    size_t start = text->length;
    textFormat(text, "(%u)", row->id);
    size_t used = text->length - start;
    Text names = {0};
    for (size_t i = 0; i < row->nameCount; i++)
        textFormat(&names, "%s%s", i ? "," : "", row->names[i]);
    putWord(text, textString(&names), labelLength > used ? labelLength - used : 0);
    text->failed |= names.failed;
    textFree(&names);
}

static void listSetOnce(Profile *profile, Text *listing, const RetainerRow *row)
{
    size_t low = 0, high = profile->listed.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (profile->listed.items[middle] == row->id)
            return;
        if (profile->listed.items[middle] < row->id)
            low = middle + 1;
        else
            high = middle;
    }
    if (!VECTOR_PUSH(profile->listed, row->id)) {
        listing->failed = true;
        return;
    }
    unsigned *ids = profile->listed.items;
    memmove(ids + low + 1, ids + low, (profile->listed.count - 1 - low) * sizeof *ids);
    ids[low] = row->id;
    textFormat(listing, "SET %u = {", row->id);
    for (size_t i = 0; i < row->nameCount; i++) {
        textPut(listing, i ? ", " : "");
        textName(listing, row->names[i], NAME_COLUMNS);
    }
    textPut(listing, "}\n");
}

static void putRetainers(Profile *profile, Text *text, Text *listing, const Sample *sample)
{
    for (size_t i = 0; i < sample->retainerCount; i++) {
        const RetainerRow *row = &sample->retainers[i];
        if (isMany(row)) {
            textPut(text, "MANY");
        } else {
            putSetLabel(text, row, profile->labelLength);
            listSetOnce(profile, listing, row);
        }
        textFormat(text, "\t%" PRIu64 "\n", row->bytes);
    }
}

bool profileAppend(Profile *profile, const Sample *sample, Error *error)
{
    /* A sample whose retainer sets were left out would draw as an empty heap. */
    if (profile->sets && sample->retainerCount == 0 && sample->objects > 0)
        return true;
    double exact = sample->facts.seconds * 1e6 + 0.5;
    uint64_t time = exact > 0 && exact < 1e18 ? (uint64_t)exact : 0;
    profile->microseconds = time > profile->microseconds ? time : profile->microseconds + 1;

    putTime(&profile->text, "BEGIN_SAMPLE", profile->microseconds);
    if (profile->sets)
        putRetainers(profile, &profile->text, &profile->listing, sample);
    else
        putCensus(&profile->text, sample);
    putTime(&profile->text, "END_SAMPLE", profile->microseconds);
    return flush(profile, error);
}

bool profileEnd(Profile *profile, const Report *report, Error *error)
{
    textFormat(&profile->listing,
               "\nWork stack in the largest sample: peak %" PRIu64 ", spills %" PRIu64 "\n",
               report->peak.workStackPeak, report->peak.workStackSpills);
    return flush(profile, error);
}

void profileFree(Profile *profile)
{
    textFree(&profile->text);
    textFree(&profile->listing);
    free(profile->listed.items);
    *profile = (Profile){0};
}
