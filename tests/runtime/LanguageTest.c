/* What programs mean, and what is said about wrong ones. Each program also runs with a collection
 * after every allocation, which tests every bitmap and SRT that the compiler gives it. */
#include "Support.h"

#define LISTS                                                                                      \
    "from n = Cons n (from (n + 1))\n"                                                             \
    "sumFirst !n xs = if n == 0 then 0 else case xs of { Cons x r -> x + sumFirst (n - 1) r }\n"

static const struct {
    const char *source;
    int64_t result;
} programs[] = {
    {"main = 1 + 2 * 3 - 10 / 3 - -4 % 3", 5},
    {"main = (-7) / 2 * 100 + (-7) % 2 * 10 + 7 % (-2)", -391},
    {"main = (-9223372036854775807 - 1) / (-1) - 1", INT64_MAX},
    {"b x = if x then 1 else 0\n"
     "all p q = b (p < q) + 2 * b (p <= q) + 4 * b (p == q) + 8 * b (p /= q) + 16 * b (p >= q)\n"
     "    + 32 * b (p > q)\n"
     "main = all 1 2 * 10000 + all 2 2 * 100 + all 3 2",
     112256},
    {"b x y = if x < y || x == 9 && y >= 9 || x > 20 || not (y /= 0) then 1 else 0\n"
     "main = b 1 2 + 2 * b 9 9 + 4 * b 9 8 + 8 * b 21 1 + 16 * b 5 0 + 32 * b 5 5",
     27},
    {"main = case False && error \"no\" of { False -> if True || 1 / 0 == 0 then 1 else 2 }", 1},
    {"first a _ = a\nmain = let never = error \"forced\" in first 3 never", 3},
    {"main = do { r <- newRef 0; let once = do { n <- readRef r; writeRef r (n + 1); 5 };\n"
     "  once + once + readRef r }",
     11},
    {"main = let { x = 1; y = x + 1 } in let x = y * 10 in x + y", 22},
    {"main = letrec { even n = n == 0 || odd (n - 1); odd n = n /= 0 && even (n - 1) }\n"
     "  in if even 100 && odd 7 then 1 else 0",
     1},
    {LISTS "main = letrec { a = Cons 1 b; b = Cons 2 a } in sumFirst 101 a", 151},
    {LISTS "numbers = from 1\nmain = sumFirst 300 numbers + sumFirst 10 numbers", 45205},
    {"add3 a b c = a * 100 + b * 10 + c\nmain = let f = add3 1 in let g = f 2 in g 3 + f 4 5", 268},
    {"id x = x\nsub a = \\b -> a - b\nmain = id id id sub 10 (id 3)", 7},
    {"f a b c d e g h i j = a - j\nmain = let !p = f 9 0 0 in p 0 0 0 0 0 2", 7},
    {"twice f x = f (f x)\nmain = twice twice twice (\\n -> n + 1) 0", 16},
    {LISTS "apply f x y = f x y\nmain = sumFirst 1 (apply Cons 4 Nil) + apply seq 1 2", 6},
    {"data T = A | B x | C x y | D | E | F | G | H x y z | I\n"
     "v t = case t of { A -> 1; B x -> x; C _ y -> y; G -> 10; H x y z -> x + y + z; _ -> 100 }\n"
     "main = v A + v (B 2) + v (C 0 3) + v G + v (H 4 5 6) + v I + v 0",
     231},
    {"f n = case n of { 0 -> 10; -1 -> 20; other -> other }\nmain = f 0 + f (-1) + f 3", 33},
    {"main = 1 + (case () of { () -> 2 }) * (if False then 0 else do { x <- 3; let y = x in y })",
     7},
    {"main = do { m <- newMVar (error \"forced\"); x <- takeMVar m; putMVar m x; takeMVar m; 1 }",
     1},
    {"sub a b = a - b\nmain = do { p <- suspend sub 9; a <- suspend p 2; b <- suspend p a; a * b }",
     14},
    {"main = do { a <- newArray 1000 1; performGC (); performGC (); writeArray a 999 (2 + 3);\n"
     "  performMinorGC (); readArray a 999 + readArray a 0 + arrayLength a }",
     1006},
    {"main = do { b <- newBytes 9; writeByte b 8 257; readByte b 8 + readByte b 0 + bytesLength b "
     "}",
     10},
    {"main = do { s <- newStablePtr (20 + 1); performGC (); x <- deRefStablePtr s;\n"
     "  freeStablePtr s; x }",
     21},
    {"print x = x + 1\ndata List a = Nil | Cons a\nmain = case Cons 1 of { Cons x -> print x }", 2},
    {"\xef\xbb\xbf-- caf\xc3\xa9\r\n{- a {- nested -}\r\n-}\r\nmain =\r\n\t1_000 -- the end", 1000},
    {"main = intArg 0 42 + argCount ()", 42},
};

TEST(programsGiveTheirResults)
{
    for (size_t i = 0; i < LENGTH(programs); i++)
        assertResult("", false, programs[i].source, programs[i].result);
}

TEST(programsSurviveACollectionAtEveryAllocation)
{
    for (size_t i = 0; i < LENGTH(programs); i++)
        assertResult("-A8k", true, programs[i].source, programs[i].result);
}

TEST(largeFramesAndAritiesUseLargeBitmaps)
{
    char *lets = repeatText("id x = x\nmain = do { ", "let v%1$d = id %1$d; ", 150, "0");
    char *source = repeatText(lets, " + v%d", 150, " }");
    assertResult("-A8k", true, source, 149 * 150 / 2);
    free(lets);
    free(source);

    char *head =
        repeatText("id x = x\nf", " p%d", MAX_ARITY, " = p1 + p63\nmain = let g = id f in g");
    source = repeatText(head, " (id %d)", MAX_ARITY, "");
    assertResult("-A8k", true, source, 64);
    free(head);
    free(source);
}

TEST(tailCallsTakeNoStack)
{
    assertResult("-K1k", false,
                 "go k !n = if n == 0 then 7 else case n of { _ -> do { (); k k (n - 1) } }\n"
                 "all !n = n == 0 || n > 0 && all (n - 1)\n"
                 "main = if all 20000 then go go 20000 else 0",
                 7);
}

static void assertRefused(const char *source, const char *message)
{
    RtsError error;
    if (compileProgram("t.stg", source, strlen(source), &error))
        fail_msg("accepted: %.300s", source);
    assertContains(error.message, message);
}

TEST(wrongProgramsAreRefusedWithAPlace)
{
    const char *const cases[][2] = {
        {"main = x", "t.stg:1:8: 'x' is not in scope"},
        {"\r\n\rmain =\n\tFoo", "t.stg:4:2: 'Foo' is not in scope"},
        {"main = let f n = f n in 1", "1:18: 'f' is not in scope"},
        {"main = case 1 of { Foo -> 1 }", "1:20: 'Foo' is not in scope"},
        {"f = 1\nf = 2", "2:1: 'f' is already defined, on line 1"},
        {"data B = True", "1:10: 'True' is built in"},
        {"f x x = 1", "1:5: 'x' is bound twice"},
        {"main = Cons 1 2 3", "1:8: 'Cons' has 2 field(s), but is given 3"},
        {"main = case Nil of { Cons x -> 1 }",
         "1:22: 'Cons' has 2 field(s), but the pattern has 1"},
        {"main = case Nil of { Cons x Nil -> 1 }", "1:29: syntax error: expected a variable or"},
        {"main = letrec !x = 1 in x", "1:16: a binding in letrec cannot be strict"},
        {"main = (1", "1:10: syntax error: expected ')', but found the end of the file"},
        {"main = 1 +\nf = 2", "2:1: syntax error: expected an expression, but found a new decl"},
        {" main = 1", "1:2: syntax error: expected a declaration, starting in column 1"},
        {"main = if 1 else 2", "1:13: syntax error: expected 'then', but found 'else'"},
        {"main = do { x <- 1 }", "1:13: syntax error: a do block must end with an expression"},
        {"main = \\ -> 1", "1:10: syntax error: expected a parameter"},
        {"main = \"abc\n\"", "1:8: syntax error: this string has no closing quote"},
        {"main = \"\\q\"", "1:9: syntax error: unknown escape"},
        {"main = 1 {- {- -}", "1:10: syntax error: this comment has no closing"},
        {"main = \"\xc3\xa9\" @", "1:12: syntax error: unexpected character '@'"},
        {"main = \xc2\xa0", "1:8: syntax error: unexpected byte 0xc2"},
        {"\xff\xfem", "1:1: the file is in UTF-16"},
        {"main = 1.5", "1:8: syntax error: a number must be a decimal integer"},
        {"main = 9223372036854775808", "1:8: this integer does not fit in 64 bits"},
    };
    for (size_t i = 0; i < LENGTH(cases); i++)
        assertRefused(cases[i][0], cases[i][1]);
}

TEST(programsPastALimitAreRefused)
{
    const struct {
        const char *before, *piece;
        int n;
        const char *after, *message;
    } cases[] = {
        {"main = ", "(", 100000, "", "nests too deeply: the limit is 200"},
        {"main = ", "- ", 100000, "", "nests too deeply"},
        {"main = 1", "+1", 100000, "", "nests too deeply"},
        {"main = ", "do { let x = ", 10000, "", "nests too deeply"},
        {"main = 1", " ", MAX_SOURCE_BYTES, "", "the file is too large"},
        {"", "x", 201, " = 1", "this name is too long"},
        {"main = print", " 1", 65, "", "too many arguments: the limit is 64"},
        {"f", " p%d", 65, " = 1", "too many variables here: the limit is 64"},
        {"data T = T", " x", 65, "", "too many fields"},
        {"main = do { ", "v%d <- 1; ", 1001, "1 }", "too many variables in scope"},
    };
    for (size_t i = 0; i < LENGTH(cases); i++) {
        char *source = repeatText(cases[i].before, cases[i].piece, cases[i].n, cases[i].after);
        assertRefused(source, cases[i].message);
        free(source);
    }
    char *lets = repeatText("main = do { ", "v%d <- 1; ", 256, "\\_ -> do { ");
    char *source = repeatText(lets, "v%d; ", 256, "} }");
    assertRefused(source, "too many free variables: the limit is 255");
    free(lets);
    free(source);
}

TEST(runTimeErrorsHaveAPlace)
{
    const char *const cases[][2] = {
        {"main = 1 + Nil", "t.stg:1:12: type error: expected an integer, but got Nil"},
        {"main = \"a\" < 1", "1:8: type error: expected an integer, but got a string"},
        {"main = if 1 then 2 else 3", "1:11: type error: expected True or False, but got an int"},
        {"f x = x\nmain = f 1 2", "2:8: type error: expected a function, but got an integer"},
        {"main = let t = newRef 1 in t 2", "1:28: type error: expected a function, but got a mut"},
        {"main = case not of { Nil -> 1 }", "1:8: no alternative matches a function"},
        {"main = takeMVar (newBytes 1)", "argument 1 of takeMVar must be an MVar, but got a byte"},
        {"main = readRef (newMVar 1)", "must be a mutable variable, but got an MVar"},
        {"main = readByte (newArray 1 1) 0", "must be a byte array, but got an array"},
        {"main = suspend 1 2", "argument 1 of suspend must be a function"},
        {"main = 1 % 0", "1:10: division by zero"},
        {"main = readArray (newArray 2 0) 2", "1:8: readArray: index 2 is out of range"},
        {"main = writeByte (newBytes 2) (-1) 0", "writeByte: index -1 is out of range"},
        {"main = newArray (-1) 0", "newArray: length -1 is out of range"},
        {"main = getArg 0", "getArg: index 0 is out of range"},
        {"main = exit 256", "exit: status 256 is out of range"},
        {"main = do { s <- newStablePtr 1; freeStablePtr s; freeStablePtr s }", "has been freed"},
        {"main = deRefStablePtr (-5)", "-5 is not a stable pointer"},
        {"main = error \"100%s\"", "1:8: 100%s"},
        {"f !x = 1\nmain = let g = f in g (error \"strict\")", "strict"},
        {"data P = P !a\nmain = case P (error \"field\") of { _ -> 1 }", "field"},
        {"main = letrec x = x + 1 in x", "1:19: <<loop>>"},
        {"a = b + 1\nb = a + 1\nmain = a", "2:5: <<loop>>"},
    };
    for (size_t i = 0; i < LENGTH(cases); i++)
        assertEnding("", cases[i][0], RUN_FAILED, cases[i][1]);
}

/* Every prefix of every program either compiles or gives a position. */
TEST(truncatedProgramsDoNotCrashTheCompiler)
{
    for (size_t i = 0; i < LENGTH(programs); i++) {
        for (size_t length = 1; length < strlen(programs[i].source); length += 3) {
            char *text = memcpy(stgCalloc(length, 1), programs[i].source, length);
            RtsError error;
            StgProgram *program = compileProgram("t.stg", text, length, &error);
            if (!program)
                assertContains(error.message, "t.stg:");
            freeProgram(program);
            free(text);
        }
    }
}

/* By raw offsets, as a reader of GHC's heaps would. */
TEST(infoTablesAreLaidOutAsInGhc)
{
    startRuntime("", false);
    loadSource("data T = A | Pair x y\npair a b = Pair a b\nmain = pair 1 2");
    StgClosure *value = rts_eval(global("main")).value;
    const char *con = *(const char **)untag(value);
    assert_int_equal(tagOf(value), 2);
    assert_memory_equal(con - 16, ((uint32_t[]){2, 0, 4, 1}), 16);
    assert_string_equal(con + *(const int32_t *)(con - 24), "Pair");

    const char *fun = *(const char **)untag(global("pair"));
    assert_int_equal(tagOf(global("pair")), 2);
    assert_memory_equal(fun - 32, ((uint32_t[]){2, 0, 0, 2, 0, 0, 14, 0}), 32);
    assert_string_equal(((const char *const *)fun)[0], "pair");
    assert_string_equal(((const char *const *)fun)[1], "t.stg");
    assert_memory_equal(fun + 16, ((uint32_t[]){2, 1}), 8);
}

int runLanguageTests(void)
{
    const struct CMUnitTest language[] = {
        RUNTIME_TEST(programsGiveTheirResults),
        RUNTIME_TEST(programsSurviveACollectionAtEveryAllocation),
        RUNTIME_TEST(largeFramesAndAritiesUseLargeBitmaps),
        RUNTIME_TEST(tailCallsTakeNoStack),
        RUNTIME_TEST(wrongProgramsAreRefusedWithAPlace),
        RUNTIME_TEST(programsPastALimitAreRefused),
        RUNTIME_TEST(runTimeErrorsHaveAPlace),
        RUNTIME_TEST(truncatedProgramsDoNotCrashTheCompiler),
        RUNTIME_TEST(infoTablesAreLaidOutAsInGhc),
    };
    return cmocka_run_group_tests(language, NULL, NULL);
}
