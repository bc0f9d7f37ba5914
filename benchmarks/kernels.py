"""What two uses of private interfaces gain: the kernel cache's loader, and `calls.new_bytes`.

    python benchmarks/kernels.py

Each loader fills a temporary cache, which takes a minute, and then loads every kernel in new
processes. `new_bytes` is compared with an array that is copied into its result. Figures are median
CPU times.
"""

import base64
import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
import timeit

import numpy as np

from streamlearn.mail.calls import as_array, as_bytes, bytes_kernel, finished, new_bytes
from streamlearn.mail.mime.storage import RETURN, _copy_without

RUNS = 9
LOAD = "from streamlearn.filter.compiling import _TRIALS; [trial() for trial in _TRIALS]"
NUMBAS_LOADER = """
from numba.core.caching import FunctionCache
from streamlearn import jit_cache
jit_cache._Cache._impl_class = FunctionCache._impl_class
jit_cache._Cache.load_overload = lambda self, sig, context: (
    context.refresh() or (self._load_overload(sig, context) if os.environ["FILLED"] else None)
)
"""
LOADERS = {"streamlearn's": "", "numba's": NUMBAS_LOADER}


def cpu_seconds(prelude, folder, filled):
    def used():
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    # The collector is set as the command sets it.
    code = f"import gc, os; gc.set_threshold(100_000)\n{prelude}\n{LOAD}; gc.freeze()"
    settings = {"NUMBA_CACHE_DIR": folder, "FILLED": "1" * filled, "OPENBLAS_NUM_THREADS": "1"}
    before = used()
    subprocess.run([sys.executable, "-c", code], env=os.environ | settings, check=True)
    return used() - before


@bytes_kernel
def resized(mail: bytes) -> bytes:
    out = new_bytes(len(mail))
    return finished(out, _copy_without(RETURN, as_array(mail), 0, len(mail), out, 0))


@bytes_kernel
def copied(mail: bytes) -> bytes:
    out = np.empty(len(mail), np.uint8)
    return as_bytes(out[: _copy_without(RETURN, as_array(mail), 0, len(mail), out, 0)])


def microseconds(function, mail):
    times = timeit.repeat(lambda: function(mail), timer=time.process_time, repeat=RUNS, number=100)
    return statistics.median(times) * 1e4


def main():
    for size in 3_000, 75_000, 750_000, 7_500_000:
        mail = base64.encodebytes(bytes(size)).replace(b"\n", b"\r\n")
        assert resized(mail) == copied(mail) == mail.replace(b"\r", b"")
        figures = (f"{f.__name__} {microseconds(f, mail):.1f} µs" for f in (resized, copied))
        print(f"Removing CR from {len(mail):,} bytes:", ", ".join(figures), flush=True)
    for name, prelude in LOADERS.items():
        with tempfile.TemporaryDirectory() as folder:
            compiling = cpu_seconds(prelude, folder, filled=False)
            loading = statistics.median(cpu_seconds(prelude, folder, True) for _ in range(RUNS))
        print(f"{name} loader: {loading:.2f} s; compiling {compiling:.0f} s", flush=True)


if __name__ == "__main__":
    main()
