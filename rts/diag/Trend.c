/* Note [What counts as growth]
 * A leak never gives memory back, and is still gaining when the samples end. So two things are
 * asked of a series.
 *
 * It must rise. Four fifths of its points, since it was first seen, must lie on one line that never
 * falls by more than a tenth of the range; the others are taken for moments when the structure was
 * in someone's hands. That line must last until the final fifth of the run, since programs tidy up
 * as they end. A queue that is flushed fails here. A long series may instead show a rising floor
 * under its noise.
 *
 * It must not slow to a stop. Its last quarter must keep a fair part of the average pace, and the
 * quarter before must have gained too; or the last three quarters must keep one pace, however large
 * the start was. A cache that fills fails here.
 *
 * A program that winds down consumes its data. So a short fall at the very end is left out, and
 * with it the highest point, which may be a little way down already.
 */
#include "diag/Trend.h"

enum { QUARTERS = 4, NOISY_POINTS = 20, STEP_POINTS = 6, RISES_FOR_A_PACE = 3 };
enum { POINTS_TO_SPARE = 16 };

#define DIP_SHARE 0.1
#define FALL_SHARE 0.02 /* in the last point alone, this much is a fall */
#define LASTS_UNTIL 0.8
#define LASTS_AT_LEAST 0.6 /* if only the last point is off it, after a long gap */
#define SLOWING 0.4        /* the last quarter against the one before */
#define EARLIER_PACE 0.3   /* of the average, in the third quarter */
#define SAME_PACE 0.75
#define FASTER_PACE 1.75 /* over a long gap, more than this is a step */
#define PACE_UNTIL 0.9
#define STEP_SHARE 0.75
#define STEADY_SHARE 0.2 /* a range under this share of the largest value is no change */

typedef struct Line {
    double seconds[MAX_POINTS], values[MAX_POINTS];
    size_t count, lastIndex;
} Line;

/* The longest subsequence that never falls by more than `dip`, lowered to its floor. */
static void longestRise(const double *seconds, const uint64_t *values, size_t count, double dip,
                        Line *line)
{
    size_t length[MAX_POINTS] = {0}, before[MAX_POINTS] = {0}, end = 0;
    for (size_t i = 0; i < count; i++) {
        length[i] = 1;
        for (size_t j = 0; j < i; j++) {
            if ((double)values[j] <= (double)values[i] + dip && length[j] + 1 >= length[i]) {
                length[i] = length[j] + 1;
                before[i] = j;
            }
        }
        end = length[i] >= length[end] ? i : end;
    }
    line->count = length[end];
    line->lastIndex = end;
    double floor = (double)values[end];
    for (size_t at = line->count, i = end; at-- > 0; i = before[i]) {
        floor = (double)values[i] < floor ? (double)values[i] : floor;
        line->seconds[at] = seconds[i];
        line->values[at] = floor;
    }
}

static double valueAt(const Line *line, double seconds)
{
    for (size_t i = 1; i < line->count; i++) {
        double span = line->seconds[i] - line->seconds[i - 1];
        if (seconds <= line->seconds[i] && span > 0)
            return line->values[i] -
                   (line->values[i] - line->values[i - 1]) * (line->seconds[i] - seconds) / span;
    }
    return line->values[line->count - 1];
}

static size_t risesAfter(const Line *line, double seconds)
{
    size_t rises = 0;
    for (size_t i = 1; i < line->count; i++)
        rises += line->seconds[i] > seconds && line->values[i] > line->values[i - 1];
    return rises;
}

/* Whether a last gap that covers the later half carries on a rise at the pace that it had. */
static bool carriesOn(const Line *line)
{
    size_t last = line->count - 1;
    double start = line->seconds[0], from = line->seconds[last - 1], until = line->seconds[last];
    double middle = (start + from) / 2;
    if (from > (start + until) / 2 || risesAfter(line, middle) < RISES_FOR_A_PACE)
        return false;
    double pace = (line->values[last - 1] - valueAt(line, middle)) / (from - middle);
    double share = (line->values[last] - line->values[last - 1]) / (pace * (until - from));
    return share >= SAME_PACE && share <= FASTER_PACE;
}

/* Forcing a chain as the program ends can take far more memory than a second of its growth did, or
 * give some back. So a line with points to spare leaves out its last tenth, if the rest rose. */
static double laterPace(const Line *line)
{
    size_t last = line->count - 1, until = last;
    double start = line->seconds[0], span = line->seconds[last] - start, from = start + span / 2;
    while (line->count >= POINTS_TO_SPARE && line->seconds[until] > start + PACE_UNTIL * span)
        until--;
    if (line->seconds[until] < from + span / 4 || line->values[until] <= valueAt(line, from))
        until = last;
    return (line->values[until] - valueAt(line, from)) / (line->seconds[until] - from);
}

static Verdict judgeLine(const Line *line, size_t fewest)
{
    double start = line->seconds[0], span = line->seconds[line->count - 1] - start;
    double gains[QUARTERS], total = line->values[line->count - 1] - line->values[0];
    for (int i = 0; i < QUARTERS; i++)
        gains[i] = valueAt(line, start + span * (i + 1) / QUARTERS) -
                   valueAt(line, start + span * i / QUARTERS);
    double average = total / QUARTERS;
    bool keepsPace = gains[3] >= FAIR_PACE * average && gains[3] >= SLOWING * gains[2] &&
                     gains[2] >= EARLIER_PACE * average;
    bool samePace =
        gains[1] > 0 && gains[2] >= SAME_PACE * gains[1] && gains[3] >= SAME_PACE * gains[2];
    /* One late step is not growth, however the line between two samples is drawn. */
    bool repeatedly = risesAfter(line, start + span / 2) >= (fewest + 1) / 3 || carriesOn(line);
    if (total <= 0 || span <= 0 || !repeatedly || !(keepsPace || samePace))
        return (Verdict){TREND_LEVELLED, total, 0};
    double gain = keepsPace ? total : total - gains[0];
    return (Verdict){TREND_GROWING, gain, laterPace(line)};
}

/* The least value of each quarter, if the last quarter lies wholly above the first. */
static bool risingFloor(const double *seconds, const uint64_t *values, size_t count, Line *line)
{
    uint64_t firstHighest = 0;
    line->count = QUARTERS;
    for (size_t quarter = 0; quarter < QUARTERS; quarter++) {
        size_t from = count * quarter / QUARTERS, to = count * (quarter + 1) / QUARTERS;
        size_t least = from;
        for (size_t i = from; i < to; i++) {
            least = values[i] < values[least] ? i : least;
            firstHighest = quarter == 0 && values[i] > firstHighest ? values[i] : firstHighest;
        }
        line->seconds[quarter] = seconds[from];
        line->values[quarter] = (double)values[least];
    }
    double total = line->values[QUARTERS - 1] - line->values[0];
    for (size_t quarter = 1; quarter < QUARTERS; quarter++)
        if (line->values[quarter] - line->values[quarter - 1] < total / (2 * QUARTERS))
            return false;
    return line->values[QUARTERS - 1] > (double)firstHighest;
}

static Verdict judgeWhole(const double *seconds, const uint64_t *values, size_t count,
                          size_t fewest)
{
    if (count < fewest || count < 2)
        return (Verdict){TREND_UNKNOWN, 0, 0};
    uint64_t least = UINT64_MAX, most = 0;
    size_t present = 0, unborn = 0;
    for (size_t i = 0; i < count; i++) {
        present += values[i] > 0;
        unborn += present == 0;
        least = values[i] < least ? values[i] : least;
        most = values[i] > most ? values[i] : most;
    }
    if (values[count - 1] > 0 && present + 1 < fewest)
        return (Verdict){TREND_UNKNOWN, 0, 0};
    Line line = {0};
    longestRise(seconds, values, count, DIP_SHARE * (double)(most - least), &line);
    double lasted = seconds[line.lastIndex] - seconds[0], span = seconds[count - 1] - seconds[0];
    bool lasts = lasted >= (line.lastIndex + 2 >= count ? LASTS_AT_LEAST : LASTS_UNTIL) * span;
    Verdict verdict = {TREND_FLUSHED, 0, 0};
    if (line.count >= fewest && count - line.count <= (count - unborn) / 5 && lasts)
        verdict = judgeLine(&line, fewest);
    else if (count >= NOISY_POINTS && risingFloor(seconds, values, count, &line))
        verdict = judgeLine(&line, 3);
    bool risesLate = line.count >= fewest && line.values[line.count + 1 - fewest] == 0;
    if (verdict.trend == TREND_GROWING && risesLate)
        verdict = (Verdict){TREND_FLUSHED, 0, 0};
    if (verdict.trend != TREND_GROWING && (double)(most - least) <= STEADY_SHARE * (double)most)
        verdict.trend = TREND_STEADY;
    return verdict;
}

static Verdict judgeSeries(const double *seconds, const uint64_t *values, size_t count,
                           size_t fewest)
{
    Verdict whole = judgeWhole(seconds, values, count, fewest);
    if (whole.trend != TREND_LEVELLED)
        return whole;
    size_t rise = count;
    while (rise > 1 && values[rise - 1] < values[rise - 2])
        rise--;
    double fall = count - rise == 1 ? FALL_SHARE : DIP_SHARE;
    if ((double)values[count - 1] > (1 - fall) * (double)values[rise - 1] ||
        count - rise > count / 5)
        return whole;
    Verdict before = judgeWhole(seconds, values, rise, fewest);
    if (before.trend != TREND_GROWING)
        before = judgeWhole(seconds, values, rise - 1, fewest);
    return before.trend == TREND_GROWING ? before : whole;
}

/* Beside one large step, mere noise looks like a rise. So if a step is most of the gain, the series
 * must also grow without it. */
Verdict judgeTrend(const double *seconds, const uint64_t *values, size_t count, size_t fewest)
{
    Verdict verdict = judgeSeries(seconds, values, count, fewest);
    if (verdict.trend != TREND_GROWING || count < STEP_POINTS)
        return verdict;
    for (size_t at = count / 2; at < count; at++) {
        uint64_t step = values[at] > values[at - 1] ? values[at] - values[at - 1] : 0;
        if ((double)step <= STEP_SHARE * (double)verdict.gain ||
            (at > 1 && values[at - 1] + step / 2 < values[at - 2]))
            continue;
        uint64_t without[MAX_POINTS];
        for (size_t i = 0; i < count; i++)
            without[i] = i >= at && values[i] >= values[at] - step / 2
                             ? values[i] - (values[i] < step ? values[i] : step)
                             : values[i];
        Verdict rest = judgeSeries(seconds, without, count, fewest);
        return rest.trend == TREND_GROWING ? rest : (Verdict){TREND_LEVELLED, verdict.gain, 0};
    }
    return verdict;
}
