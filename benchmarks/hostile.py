"""What hostile mail costs to read and score, under a memory cap.

python -m benchmarks.hostile
"""

import resource
import sys
import time

import psutil

from streamlearn import SpamFilter
from streamlearn.models.rule.passages import AMPLE_HAM
from tests.support.hostile import PAST_LIMITS, WITHIN_LIMITS

EXTRA_MEMORY = 256 << 20  # address space allowed beyond the warmed-up process's


def milliseconds(model, raw):
    """The least CPU time of three, and why the mail was refused, if it was."""
    times = []
    for _ in range(3):
        start = time.process_time()
        receipt = model.serve(raw)
        times.append(time.process_time() - start)
    return 1000 * min(times), receipt.mail.refused or ""


def main():
    model = SpamFilter()
    for _ in range(AMPLE_HAM):  # from then on, passages are scored too
        model.learn_one("Lunch at noon?", False)
    for build in WITHIN_LIMITS.values():
        model.serve(build()[:9000])  # compiles every kernel
    cap = psutil.Process().memory_info().vms + EXTRA_MEMORY
    resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
    missed = False
    for title, cases, target in ("Up to 1 MB", WITHIN_LIMITS, 50), ("Larger", PAST_LIMITS, 1000):
        print(f"{title}: at most {target} ms each")
        for name, build in cases.items():
            raw = build()
            cost, refused = milliseconds(model, raw)
            missed |= cost > target
            print(f"  {name:48}{len(raw) / 1000:9,.0f} KB{cost:8.1f} ms  {refused}", flush=True)
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
