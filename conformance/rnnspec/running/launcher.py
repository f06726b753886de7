"""Starts the worker. Imports make no garbage, so the collector rests through them and then leaves their objects be."""

import gc
import sys
from pathlib import Path

if __name__ == "__main__":
    gc.disable()
    from rnnspec.running.worker import main

    gc.freeze()
    gc.enable()
    main(Path(sys.argv[1]))
