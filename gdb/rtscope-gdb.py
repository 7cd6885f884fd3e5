"""Source this file in gdb for the `rts` commands and the pretty-printers; see `help rts`."""

import os
import sys

# gdb runs every script in one namespace, so the rest is a module. There, __file__ may name another
# script, which has sourced this one.
sys.path.insert(0, os.path.dirname(os.path.realpath(sys._getframe().f_code.co_filename)))
sys.dont_write_bytecode, _rtscope_saved = True, sys.dont_write_bytecode
try:
    __import__("rtscope_gdb").register()
finally:
    sys.dont_write_bytecode = _rtscope_saved
    del sys.path[0], _rtscope_saved
