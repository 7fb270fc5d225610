"""The same as `sr-keras export`."""

import sys

from sr_keras.cli import main

if __name__ == "__main__":
    sys.exit(main(["export", *sys.argv[1:]]))
