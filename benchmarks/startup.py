"""How long the command line takes to answer, and to run the demo with and without compiling.

python benchmarks/startup.py
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time


def seconds(*arguments, kernels):
    """Each command gets an empty study cache, so that no stored run is reused."""
    with tempfile.TemporaryDirectory() as cache:
        environment = os.environ | {"GCNLAB_CACHE": cache, "NUMBA_CACHE_DIR": kernels}
        started = time.perf_counter()
        command = [sys.executable, "-m", "gcnlab", *arguments]
        subprocess.run(command, env=environment, check=True, capture_output=True)
        return time.perf_counter() - started


with tempfile.TemporaryDirectory() as kernels:
    helps = [seconds("--help", kernels=kernels) for _ in range(9)]
    print(f"gcnlab --help               {statistics.median(helps):6.2f} s")
    print(f"gcnlab compare, compiling   {seconds('compare', kernels=kernels):6.2f} s")
    demos = [seconds("compare", kernels=kernels) for _ in range(3)]
    print(f"gcnlab compare, afterwards  {statistics.median(demos):6.2f} s")
