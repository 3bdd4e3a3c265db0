"""The timings of docs/performance.md, each in a fresh process. Run it on an otherwise idle Linux machine."""

import os
import platform
import subprocess
import sys

print(f"Python {platform.python_version()} on {platform.machine()}, {os.cpu_count()} cores", flush=True)
for module in ("service", "engine", "history", "insights", "shapes", "scrape", "formats", "files"):
    subprocess.run([sys.executable, "-m", f"benchmarks.{module}"], check=True)
    print(flush=True)
