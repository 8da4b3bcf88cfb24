"""Times a call that the vDSO answers against one that enters the kernel."""

import os
import time
import timeit

for function in [time.time, os.getppid]:
    print(function.__name__, round(timeit.timeit(function, number=10_000) * 100_000), "ns")
