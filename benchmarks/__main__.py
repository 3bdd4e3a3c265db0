"""The timings of docs/performance.md, each in a fresh process. Run it on an otherwise idle Linux machine.

With `--small`, the inputs are small enough for all to end in ten minutes.
"""

import os
import platform
import subprocess
import sys

MODULES = ("service", "sizing", "history", "files", "engine", "insights", "shapes", "scrape", "formats")

print(f"Python {platform.python_version()} on {platform.machine()}, {os.cpu_count()} cores", flush=True)
for module in MODULES:
    subprocess.run([sys.executable, "-m", f"benchmarks.{module}", *sys.argv[1:]], check=True)
    print(flush=True)
