"""The `surefoot` command, also as `python -m surefoot`."""

import gc

from surefoot.cli.main import main


def run() -> None:
    """Run one command in a process of its own."""
    # Importing Numba and SciPy makes many lasting objects, and sweeping them slows a short job.
    gc.set_threshold(200_000)
    try:
        main(prog_name="surefoot")
    finally:
        gc.freeze()


if __name__ == "__main__":
    run()
