/* Separate files of debug information, found by build id or by .gnu_debuglink. They are looked for
 * in the process's root and then in ours, and nowhere else: libdwfl's own search would also ask
 * servers on the network. */
#pragma once

#include <elfutils/libdwfl.h>

/* For Dwfl_Callbacks.find_debuginfo. */
int debugLinkFind(Dwfl_Module *module, void **userData, const char *moduleName, Dwarf_Addr base,
                  const char *fileName, const char *link, GElf_Word checksum, char **foundName);

/* `root` must outlive the module; see openUnderRoot. */
void debugLinkSetRoot(Dwfl_Module *module, const int *root);
