"""A worker process. The front starts it with a `Launch` on standard input."""

import os
import pickle
import signal
import sys

if __name__ == "__main__":
    # A terminal or an init system signals every process, and the front still has to save sessions.
    for name in ("SIGINT", "SIGTERM", "SIGBREAK"):
        if hasattr(signal, name):
            signal.signal(getattr(signal, name), signal.SIG_IGN)

    from followspot_service.workers.loop import work

    try:
        work(pickle.load(sys.stdin.buffer))
    except (ConnectionError, EOFError):
        os._exit(0)  # the front is gone, and nothing here is worth tidying
