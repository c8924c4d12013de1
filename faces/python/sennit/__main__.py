"""The sennit command, which the package carries with its library and provider."""

import os
import signal
import sys
from pathlib import Path
from typing import NoReturn


def main() -> NoReturn:
    # Python ignores these, and the command and what it runs would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    command = str(Path(__file__).parent / "prefix/bin/sennit")
    os.execv(command, [command, *sys.argv[1:]])


if __name__ == "__main__":
    main()
