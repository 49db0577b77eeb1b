"""The floor of a message: take a line from the socket on stdin, sync it to a file, pass it on, and answer."""

import os
import sys

with open(sys.argv[1], "ab", buffering=0) as store:
    for line in sys.stdin.buffer:
        store.write(line)
        os.fdatasync(store.fileno())
        os.write(1, line)
        os.write(0, b"\n")
