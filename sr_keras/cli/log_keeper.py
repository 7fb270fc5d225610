"""A small process that keeps the end of what native libraries write to the command's descriptor 2.

A crash leaves the command no chance to print anything, so this has to be a process of its own. It reads until
it is told what to do with the text. If its input ends before that, the command has died, and the text is shown.
"""

import os
import sys

SHOW, DISCARD = b"\0sr-keras: show\0", b"\0sr-keras: discard\0"
_KEPT_BYTES, _SHOWN_LINES = 2**14, 20


def main() -> None:
    tail = b""
    while SHOW not in tail and (block := os.read(0, _KEPT_BYTES)):
        tail = tail[-_KEPT_BYTES:] + block
        if DISCARD in tail:
            return
    lines = tail.partition(SHOW)[0].decode(errors="replace").strip().splitlines()[-_SHOWN_LINES:]
    if lines:
        print("sr-keras: the libraries' last output was:", file=sys.stderr)
    for line in lines:
        # This runs without the package on its path, so `files.printable` is out of reach.
        print("  " + "".join(c if c.isprintable() else " " for c in line), file=sys.stderr)


if __name__ == "__main__":
    main()
