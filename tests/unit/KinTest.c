/* A structure keeps its own history when its data moves, splits or changes hands. */
#include "Cmocka.h"
#include "Curves.h"

#include <math.h>

static double falls(double time)
{
    return 21 - 20 * time;
}

static double fallsFar(double time)
{
    return 5 * falls(time);
}

TEST(dataThatMovesIsNoLeakButALeakBesideShrinkingDataIs)
{
    assert_int_equal(findingOf((Run){.parts = {{rises, .family = LIST, .anchor = 1},
                                               {falls, .family = LIST, .anchor = 2}}})
                         .bytes,
                     0);
    assert_int_equal(findingOf((Run){.parts = {{rises, .family = LIST, .anchor = 1},
                                               {falls, .family = MAP, .anchor = 2}}})
                         .bytes,
                     20 * MB);
    assert_int_equal(findingOf((Run){.parts = {{rises, .family = LIST, .anchor = 1},
                                               {fallsFar, .family = LIST, .anchor = 2}}})
                         .bytes,
                     20 * MB);
}

/* A queue's front is refilled from its back at a half and at 0.85 of the run. */
static double front(double time)
{
    return time < 0.5 ? 0 : time < 0.85 ? 10 - 5 * (time - 0.5) : 17 - 5 * (time - 0.85);
}

static double back(double time)
{
    return rises(time) - front(time);
}

TEST(twoListsOfOneQueueAreJudgedTogether)
{
    assert_int_equal(findingOf((Run){.parts = {{front, .family = LIST}}}).bytes, 0);
    assert_int_equal(findingOf((Run){.parts = {{back, .family = LIST}}}).bytes, 0);
    assert_in_range(
        findingOf((Run){.parts = {{front, .family = LIST}, {back, .family = LIST}}}).bytes,
        20 * MB - 2, 20 * MB);
}

TEST(aLeakIsNotChargedToALikeTableThatHasFilled)
{
    Run run = {.parts = {{fillsEarly, .family = MAP}, {rises, .family = MAP}}};
    assert_int_equal(findingOf(run).bytes, 20 * MB);
}

static double risesInEvenSamples(double time)
{
    return lround(time * SAMPLES) % 2 == 0 ? 5 + rises(time) : 0;
}

static double risesInOddSamples(double time)
{
    return 5 + rises(time) - risesInEvenSamples(time);
}

TEST(aStructureWhoseHeadChangesTypeIsFollowed)
{
    Run run = {.parts = {{risesInEvenSamples, .family = LIST, .quality = QUALITY_LASTING},
                         {risesInOddSamples, .family = MAP, .quality = QUALITY_LASTING}}};
    assert_int_equal(findingOf(run).bytes, 25 * MB);
}

/* A tree is seen in three equal pieces, until it is stored whole. */
static double fillsLater(double time)
{
    return rises(fmin(time, 0.845));
}

static double pieceOfTable(double time)
{
    return time < 0.86 ? fillsLater(time) / 3 : 0;
}

static double heirOfTable(double time)
{
    return fillsLater(time) - 2 * pieceOfTable(time);
}

static double pieceOfLeak(double time)
{
    return time < 0.99 ? rises(time) / 3 : 0;
}

static double heirOfLeak(double time)
{
    return rises(time) - 2 * pieceOfLeak(time);
}

static Finding findingInPieces(Curve *heir, Curve *other, double storedFrom)
{
    Part part = {other, MAP, .anchor = ON_STACK};
    return findingOf((Run){
        .parts = {
            {heir, MAP, 1, .quality = QUALITY_LASTING, .storedFrom = storedFrom}, part, part}});
}

TEST(piecesOfATreeAreJudgedAsTheWhole)
{
    assert_int_equal(findingInPieces(heirOfTable, pieceOfTable, 0.86).bytes, 0);
    assert_in_range(findingInPieces(heirOfLeak, pieceOfLeak, 0.99).bytes, 20 * MB - 3, 20 * MB);
}

/* A table is built in two pieces, which are joined at 0.3 of the run. A leak starts then. */
static double earlyTable(double time)
{
    return time < 0.3 ? 100 * time : 50;
}

static double earlyPiece(double time)
{
    return time < 0.3 ? 10 : 0;
}

static double startsLater(double time)
{
    return time < 0.3 ? 0 : rises(time - 0.27);
}

TEST(aLeakDoesNotInheritTheHistoryOfAPiece)
{
    Finding finding = findingOf(
        (Run){.parts = {{earlyTable, MAP, 1, .quality = QUALITY_LASTING, .storedFrom = 0.3},
                        {earlyPiece, MAP, .anchor = ON_STACK},
                        {startsLater, MAP, 2, .quality = QUALITY_LASTING}}});
    assert_int_equal(finding.bytes, (uint64_t)(startsLater(1) * MB));
}

static double flushedOnce(double time)
{
    return earlyPiece(time) + startsLater(time);
}

TEST(aQueueThatWasFirstSeenInAThreadsHandsKeepsItsHistory)
{
    Run run = {.parts = {{flushedOnce, LIST, 1, .quality = QUALITY_LASTING, .storedFrom = 0.3}}};
    assert_int_equal(findingOf(run).bytes, 0);
}

/* This piece is as large as what the leak gains in the later half of the run. */
static double latePiece(double time)
{
    return time < 0.6 ? 10 : 0;
}

static double lateTable(double time)
{
    return 100 - latePiece(time);
}

TEST(aPieceThatJoinedItsTableDidNotMoveToALeak)
{
    Finding finding = findingOf(
        (Run){.parts = {{lateTable, MAP, 1, .quality = QUALITY_LASTING, .storedFrom = 0.6},
                        {latePiece, MAP, .anchor = ON_STACK},
                        {rises, MAP, 2, .quality = QUALITY_LASTING}}});
    assert_int_equal(finding.bytes, 20 * MB);
}

static double fallsByHalf(double time)
{
    return falls(time) / 2;
}

TEST(dataThatMovesFromSeveralStructuresIsNoLeak)
{
    Run run = {.parts = {{rises, MAP, .anchor = 1},
                         {fallsByHalf, MAP, .anchor = 2},
                         {fallsByHalf, MAP, .anchor = 3}}};
    assert_int_equal(findingOf(run).bytes, 0);
}

/* A large table is in two pieces in one late sample. */
static double latePieceInHand(double time)
{
    return time > 0.65 && time < 0.7 ? 400 : 0;
}

static double tableInHand(double time)
{
    return 1000 - latePieceInHand(time);
}

TEST(aLeakIsNotTheHeirOfAPieceThatWentBackToItsTable)
{
    Run run = {.parts = {{tableInHand, MAP, .anchor = ON_STACK},
                         {latePieceInHand, MAP, .anchor = ON_STACK},
                         {rises, MAP, .anchor = ON_STACK}},
               .gapFrom = 0.7};
    assert_int_equal(findingOf(run).bytes, 20 * MB);
}

/* A part of it is in a thread's hands in one sample. */
static double inHand(double time)
{
    return time > 3 && time < 4 ? 8 : 0;
}

static double leaksWithADip(double time)
{
    return 2.5 * time + 2 - inHand(time);
}

TEST(aDipAmongFewSamplesIsExcusedOnlyIfTheDataWasElsewhere)
{
    const double times[] = {0.1, 1.2, 2.3, 3.4, 4.5, 5.6, 6.7, 7.8};
    Run run = {.parts = {{leaksWithADip, .family = MAP, .quality = QUALITY_LASTING}}};
    assert_int_equal(findingsAt(run, times, COUNT_OF(times)), 0);
    run.parts[1] = (Part){inHand, .family = MAP, .anchor = ON_STACK};
    assert_int_equal(findingsAt(run, times, COUNT_OF(times)), 1);
}

/* A tree is in two pieces in one sample, and the whole is taken for the new one from then on. */
static double beforeTheSplit(double time)
{
    return time < 0.54 ? rises(time) : time < 0.58 ? 6 : 0;
}

static double afterTheSplit(double time)
{
    return rises(time) - beforeTheSplit(time);
}

TEST(aLeakThatPassesToOneOfItsPiecesIsStillFound)
{
    Part before = {beforeTheSplit, MAP, .anchor = ON_STACK, .holderSteps = 1};
    Part after = {afterTheSplit, MAP, .anchor = ON_STACK};
    assert_int_equal(findingOf((Run){.parts = {before, after}}).bytes, 20 * MB);
}

/* Just before a flush, it is nearer to the next size of `rises` than that is itself. */
static double flushedAsItOvertakes(double time)
{
    return fmod(time + 0.001, 0.32) > 0.275 ? rises(time) + 0.7 : 300 * fmod(time + 0.001, 0.32);
}

TEST(aLeakIsToldFromALikeQueueByTheFieldThatHoldsIt)
{
    Part leak = {rises, LIST, 1, QUALITY_LASTING, .route = 1};
    Part queue = {flushedAsItOvertakes, LIST, 1, QUALITY_LASTING, .route = 2};
    assert_int_equal(findingOf((Run){.parts = {leak, queue}}).bytes, 20 * MB);
    queue.route = leak.route;
    assert_int_not_equal(findingOf((Run){.parts = {leak, queue}}).bytes, 20 * MB);
}

/* A thread takes it out of its variable at 0.5 of the run, and has consumed it by 0.54. */
static double firstBatch(double time)
{
    return time < 0.5 ? rises(time) : time < 0.54 ? 9 : 0;
}

static double nextBatch(double time)
{
    return time < 0.5 ? 0 : rises(time - 0.5);
}

static double floodsInItsPlace(double time)
{
    return time < 0.5 ? 0 : 0.4 + 5 * rises(fmax(time - 0.52, 0));
}

TEST(whatRefillsAVariableAfterABatchWasCarriedOffIsNoLeakUnlessItGoesFarBeyond)
{
    Part first = {firstBatch, LIST, 1, QUALITY_LASTING, .consumedFrom = 0.5};
    Part next = {nextBatch, LIST, 1, .quality = QUALITY_LASTING};
    assert_int_equal(findingOf((Run){.parts = {first, next}}).bytes, 0);
    next.size = floodsInItsPlace;
    assert_true(findingOf((Run){.parts = {first, next}}).bytes > 45 * MB);
}

static double lateBatch(double time)
{
    return time < 0.9 ? rises(time) : time < 0.94 ? 17 : 0;
}

static double lateRefill(double time)
{
    return rises(fmax(time - 0.9, 0));
}

static double lastPiece(double time)
{
    return time < 0.99 ? 0 : 1;
}

TEST(whatIsConsumedAtTheEndIsABatchOnlyIfItsVariableIsRefilled)
{
    Part first = {lateBatch, LIST, 1, QUALITY_LASTING, .consumedFrom = 0.9};
    Part next = {lateRefill, LIST, 1, .quality = QUALITY_LASTING};
    assert_true(findingOf((Run){.parts = {first}}).bytes > 17 * MB);
    assert_int_equal(findingOf((Run){.parts = {first, next}}).bytes, 0);
    first = (Part){pieceOfLeak, LIST, 1, .quality = QUALITY_LASTING};
    next = (Part){lastPiece, MAP, 1, .quality = QUALITY_LASTING};
    assert_true(findingOf((Run){.parts = {first, next}}).bytes > 6 * MB);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(dataThatMovesIsNoLeakButALeakBesideShrinkingDataIs),
        cmocka_unit_test(twoListsOfOneQueueAreJudgedTogether),
        cmocka_unit_test(aLeakIsNotChargedToALikeTableThatHasFilled),
        cmocka_unit_test(aStructureWhoseHeadChangesTypeIsFollowed),
        cmocka_unit_test(piecesOfATreeAreJudgedAsTheWhole),
        cmocka_unit_test(aLeakDoesNotInheritTheHistoryOfAPiece),
        cmocka_unit_test(aQueueThatWasFirstSeenInAThreadsHandsKeepsItsHistory),
        cmocka_unit_test(aPieceThatJoinedItsTableDidNotMoveToALeak),
        cmocka_unit_test(dataThatMovesFromSeveralStructuresIsNoLeak),
        cmocka_unit_test(aLeakIsNotTheHeirOfAPieceThatWentBackToItsTable),
        cmocka_unit_test(aDipAmongFewSamplesIsExcusedOnlyIfTheDataWasElsewhere),
        cmocka_unit_test(aLeakThatPassesToOneOfItsPiecesIsStillFound),
        cmocka_unit_test(aLeakIsToldFromALikeQueueByTheFieldThatHoldsIt),
        cmocka_unit_test(whatRefillsAVariableAfterABatchWasCarriedOffIsNoLeakUnlessItGoesFarBeyond),
        cmocka_unit_test(whatIsConsumedAtTheEndIsABatchOnlyIfItsVariableIsRefilled),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
