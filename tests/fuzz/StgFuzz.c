/* The .stg compiler: any text gives a program, or an error with its position. */
#include "Fuzz.h"
#include "Program.h"

#include <ctype.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const char prefix[] = "f.stg:";
    RtsError error = {{0}};
    StgProgram *program = compileProgram("f.stg", (const char *)data, size, &error);
    if (program) {
        lookupGlobal(program, "main");
        freeProgram(program);
    } else if (size <= MAX_SOURCE_BYTES) {
        REQUIRE(strncmp(error.message, prefix, strlen(prefix)) == 0);
        REQUIRE(isdigit((unsigned char)error.message[strlen(prefix)]));
        REQUIRE(!strpbrk(error.message, "\n\033"));
    }
    return 0;
}
