/* Searches of Haskell source. In each text, the right line ends in "-- here". */
#include "heap/names/SourceSearch.h"
#include "Cmocka.h"
#include "Synth.h"

#include <stdio.h>

#define NAME(text) ((Token){text, strlen(text)})

static const char *const WRITES[] = {"modifyIORef*", "try", NULL};

static unsigned long marked(const char *source)
{
    unsigned long line = 1;
    for (const char *mark = strstr(source, "-- here"); source < mark; source++)
        line += *source == '\n';
    return line;
}

TEST(onlyWholeNamesInCodeMatch)
{
    assert_true(textNames("x <- E.try act", WRITES));
    assert_true(textNames("r `modifyIORef'` f", WRITES));
    assert_false(textNames("retry >> tryAgain", WRITES));
    assert_false(textNames("say \"do \\\" try \" '\"' -- try", WRITES));
    assert_false(textNames("{- a {- nested -} try -} ok", WRITES));
    assert_true(textNames("a --> try b", WRITES));
}

TEST(theSearchForAWordStaysInItsDeclaration)
{
    const char *source = "before = try a\n"
                         "step 0 = pure ()\n"
                         "step n = do\n"
                         "{-\n"
                         "try this\n"
                         "-}\n"
                         "#if DEBUG\n"
                         "  retry\n"
                         "#endif\n"
                         "  modifyIORef' r f -- here\n"
                         "  done\n"
                         "other = 1\n"
                         "after = try b\n";
    assert_int_equal(lineNaming(source, 2, WRITES), marked(source));
    assert_int_equal(lineNaming(source, 11, WRITES), marked(source));
    assert_int_equal(lineNaming(source, 12, WRITES), 0);
}

TEST(aLineIsInTheWriteThatItIsIndentedUnder)
{
    const char *source = "f = do\r\n"
                         "\tmodifyIORef r $ \\s -> -- here\r\n"
                         "\r\n"
                         "          s {a = 1}\r\n"
                         "        print 2";
    assert_int_equal(lineEnclosing(source, 4, WRITES), marked(source));
    assert_int_equal(lineEnclosing(source, 5, WRITES), 0);
}

TEST(theRecursiveCallIsTheOneThatIsNoTailCall)
{
    const char *source = "serve :: Int -> IO ()\n"
                         "serve 0 = pure ()\n"
                         "serve n = do\n"
                         "  let with = bracket open close\n"
                         "  Other.serve n >> log \"serve\"\n"
                         "  if odd n then serve (n - 1)\n"
                         "    else with (\\_ -> serve (n - 1)) -- here\n"
                         "main = serve 1\n";
    assert_int_equal(lineOfRecursion(source, 4), marked(source));
    assert_int_equal(lineOfRecursion(source, 6), 6);
    assert_int_equal(lineOfRecursion(source, 8), 0);
}

TEST(aLoopMayBeLocalAndGoThroughAnother)
{
    const char *source = "work = enter go\n"
                         "  where\n"
                         "    count :: Int -> Int\n"
                         "    count n | n > 0 = 1 + (count (n - 1))\n"
                         "    go s = next s emit\n"
                         "    emit a rest = do\n"
                         "      send a\n"
                         "      enter (go rest) -- here\n";
    assert_int_equal(lineOfRecursion(source, 7), marked(source));
    assert_int_equal(lineOfRecursion("f = go\n  where go = g x\n        x = 1\n", 2), 0);
}

TEST(aLineHasTheNameOfItsFunctionOrMethod)
{
    const char *source = "{-# LANGUAGE CPP #-}\n"
                         "module Shop.Cache (evict) where\n"
                         "evict, keep :: Int\n"
                         "evict = go -- here\n"
                         "  where go = 1\n"
                         "instance Show T where\n"
                         "  show t = x\n"
                         "    where x = \"\"\n";
    assert_true(tokenIs(moduleOf(source), "Shop.Cache"));
    assert_true(tokenIs(moduleOf("main = 1"), "Main"));
    assert_true(tokenIs(bindingAt(source, 5), "evict"));
    assert_true(tokenIs(bindingAt(source, 8), "show"));
    assert_int_equal(bindingAt(source, 2).length, 0);
    assert_int_equal(lineOfBinding(source, NAME("evict")), marked(source));
    assert_int_equal(lineOfBinding(source, NAME("go")), 0);
}

TEST(aFieldIsFoundWhereItIsDeclared)
{
    const char *source = "f s = s {total = 1}\n"
                         "data S = S {count :: !Int,\n"
                         "  total :: Int} -- here\n";
    assert_int_equal(lineOfField(source, "total"), marked(source));
    assert_int_equal(lineOfField(source, "tot"), 0);
}

TEST(anInstanceIsKnownByItsHeadAndNotByItsContext)
{
    const char *source = "instance Applicative (Task m) => Functor (Task m) where\n"
                         "instance Applicative Other where\n"
                         "  pure = Applicative Task\n"
                         "instance (Applicative m, Monad m) -- here\n"
                         "    => A.Applicative (Task m) where\n"
                         "x = 1\n";
    assert_int_equal(lineOfInstance(source, "Applicative", NAME("Task")), marked(source));
    assert_int_equal(lineOfInstance(source, "Applicative", NAME("Tas")), 0);
}

TEST(codeThatWasInlinedLeadsToTheLoopOfItsCaller)
{
    const char *source = "tick i = print i\n"
                         "mended i = (tick i `catch` h) >> mended (i + 1)\n"
                         "retrying i = (tick i >> retrying (i + 1)) `catch` h -- here\n";
    assert_int_equal(lineOfCallersRecursion(source, 1), marked(source));
}

TEST(aCallUnderAHandlerGoesBeforeATailCall)
{
    const char *source = "client n\n"
                         "  | done = bracket open close (serve n) >> client (n + 1)\n"
                         "  | otherwise = do\n"
                         "      withLock $ print n\n"
                         "      when (odd n) $ client n\n"
                         "      bracket open close $ \\c -> do\n"
                         "        serve c\n"
                         "        client (n + 1) -- here\n";
    for (unsigned long from = 1; from <= marked(source); from++)
        assert_int_equal(lineOfRecursion(source, from), marked(source));
}

static unsigned long likelyWrite(const char *source, const char *field, unsigned long near)
{
    BestWrite best = {0};
    weighWrites(source,
                &(WriteClues){WRITES, (const char *[]){"insert*", ":", NULL}, .fields = {field}},
                near, &best);
    return isConvincing(&best) ? best.line : 0;
}

TEST(aWriteIsNamedOnlyIfItStandsOut)
{
    const char *source = "import Data.IORef (modifyIORef')\n"
                         "login env = modifyIORef' (users env) $ -- here\n"
                         "  M.insert k v\n"
                         "logout env = modifyIORef' (users env) (M.delete k)\n"
                         "visit env = modifyIORef' (pages env) (p :)\n"
                         "rank g = g {levels = M.insert v 1 (levels g)}\n";
    assert_int_equal(likelyWrite(source, "users", 0), marked(source));
    assert_int_equal(likelyWrite(source, NULL, 0), 0);
    assert_int_equal(likelyWrite(source, NULL, 5), 5);
    assert_int_equal(likelyWrite(source, "levels", 0), 6);
}

TEST(aPureAdditionCountsInAFieldOrInTheLoopThatHoldsIt)
{
    const char *source = "other = S.insert 1 S.empty\n"
                         "log b = b {trail = trail b Seq.|> 1}\n"
                         "run = modifyIORef' count (+ 1) >> go S.empty\n"
                         "  where\n"
                         "    go seen = next >>= \\i ->\n"
                         "      go (S.insert i seen)\n";
    static const char *const NONE[] = {NULL}, *const ADDS[] = {"insert*", "|>", NULL};
    BestWrite field = {0}, argument = {0};
    weighWrites(source, &(WriteClues){NONE, ADDS, .fields = {"trail"}}, 0, &field);
    weighWrites(source, &(WriteClues){NONE, ADDS, .isArgument = true}, 5, &argument);
    assert_true(isConvincing(&field) && field.line == 2);
    assert_true(isConvincing(&argument) && argument.line == 6);
    assert_int_equal(likelyWrite(source, NULL, 0), 3);
}

static void keepImport(void *context, const Import *import)
{
    if (tokenIs(import->module, "Shop.Store"))
        *(Import *)context = *import;
}

TEST(aCalleeMustHaveTheQualifierOfItsImport)
{
    const char *store = "remove r = modifyIORef r f\n"
                        "insert r = do\n"
                        "  modifyIORef r g -- here\n";
    Import own = {0}, import = {0};
    visitImports("import Data.Map (Map)\nimport qualified Shop.Store\n  as S (Key)\n", keepImport,
                 &import);
    assert_int_equal(lineOfCallee(store, &import, "S.insert r", WRITES), marked(store));
    assert_int_equal(lineOfCallee(store, &import, "M.insert k (insert r)", WRITES), 0);
    assert_int_equal(lineOfCallee(store, &own, "insert r", WRITES), marked(store));
    assert_int_equal(lineOfCallee(store, &own, "M.insert k inserted -- insert", WRITES), 0);
}

TEST(anyTextGivesALineWithinIt)
{
    static const char *const PIECES[] = {
        "f",  "go", " ",  " ",  "\n",   "\n  ",          "=",      "(",         ")",       "\"",
        "'",  "{-", "-}", "--", "#",    "let ",          "where ", "instance ", "import ", "try",
        "M.", "\t", "|",  "\\", "\xff", "{-# UNPACK #-}"};
    uint64_t seed = 1;
    for (int round = 0; round < 3000; round++) {
        char source[1024] = "";
        unsigned long lines = 1;
        for (size_t i = randomBelow(&seed, 40), length = 0; i > 0; i--) {
            const char *piece = PIECES[randomBelow(&seed, COUNT_OF(PIECES))];
            lines += piece[0] == '\n';
            length += snprintf(source + length, sizeof source - length, "%s", piece);
        }
        Import import = {0};
        visitImports(source, keepImport, &import);
        unsigned long from = randomBelow(&seed, lines + 2);
        assert_in_range(lineNaming(source, from, WRITES), 0, lines);
        assert_in_range(lineEnclosing(source, from, WRITES), 0, lines);
        assert_in_range(lineOfRecursion(source, from), 0, lines);
        assert_in_range(lineOfInstance(source, "f", NAME("go")), 0, lines);
        assert_in_range(lineOfCallee(source, &import, source, WRITES), 0, lines);
        assert_in_range(bindingAt(source, from).length, 0, strlen(source));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(onlyWholeNamesInCodeMatch),
        cmocka_unit_test(theSearchForAWordStaysInItsDeclaration),
        cmocka_unit_test(aLineIsInTheWriteThatItIsIndentedUnder),
        cmocka_unit_test(theRecursiveCallIsTheOneThatIsNoTailCall),
        cmocka_unit_test(aLoopMayBeLocalAndGoThroughAnother),
        cmocka_unit_test(aLineHasTheNameOfItsFunctionOrMethod),
        cmocka_unit_test(anInstanceIsKnownByItsHeadAndNotByItsContext),
        cmocka_unit_test(codeThatWasInlinedLeadsToTheLoopOfItsCaller),
        cmocka_unit_test(aCallUnderAHandlerGoesBeforeATailCall),
        cmocka_unit_test(aPureAdditionCountsInAFieldOrInTheLoopThatHoldsIt),
        cmocka_unit_test(aWriteIsNamedOnlyIfItStandsOut),
        cmocka_unit_test(aFieldIsFoundWhereItIsDeclared),
        cmocka_unit_test(aCalleeMustHaveTheQualifierOfItsImport),
        cmocka_unit_test(anyTextGivesALineWithinIt),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
