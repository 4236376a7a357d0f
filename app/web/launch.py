"""Starts Streamlit on `server.py`, with the flags that `ridegraph app` gives."""

import signal
import sys
from pathlib import Path

if __name__ == "__main__":
    # The server shuts down on these signals and then raises them again, which would make a clean stop look failed.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: sys.exit(0))

    from streamlit.web.cli import main

    main(["run", str(Path(__file__).with_name("server.py")), *sys.argv[1:]], prog_name="streamlit")
