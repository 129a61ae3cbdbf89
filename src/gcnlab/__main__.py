"""The command line as a process of its own."""

import gc
import os

from gcnlab.hardware import cpu_quotas, granted_cores


def run() -> None:
    # Collecting while torch is imported, and again at exit, takes a quarter of a short command.
    gc.set_threshold(20_000)
    if any(cpu_quotas()):  # torch and BLAS would start a thread for each of the machine's cores
        os.environ.setdefault("OMP_NUM_THREADS", str(granted_cores()))
    from gcnlab.cli import main

    try:
        main()
    finally:
        gc.freeze()


if __name__ == "__main__":
    run()
