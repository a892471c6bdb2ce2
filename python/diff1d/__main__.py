"""The command `diff1d`, which pip installs. It hands over to the program in this package."""

import os
import signal
import sys
from pathlib import Path


def main() -> None:
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # Python ignores it, and so would the program.
    os.execv(Path(__file__).with_name("diff1d"), ["diff1d", *sys.argv[1:]])


if __name__ == "__main__":
    main()
