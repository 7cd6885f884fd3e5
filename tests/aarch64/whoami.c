/* `whoami as-nobody COMMAND...` runs the command so. `whoami WORD` prints its effective user, the
 * word and $WORD. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

int main(int count, char **words)
{
    enum { NOBODY = 65534 };
    if (count > 2 && strcmp(words[1], "as-nobody") == 0)
        return setgid(NOBODY) || setuid(NOBODY) || execvp(words[2], words + 2);
    return count != 2 || printf("%d %s %s\n", geteuid(), words[1], getenv("WORD") ?: "") < 0;
}
