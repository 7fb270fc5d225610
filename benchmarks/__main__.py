"""Times every feature beside PyTorch and prints a Markdown table. Run it on an idle machine."""

import argparse
import os
import tempfile
from pathlib import Path

from benchmarks import sections

ON_CPU = ("mamnet", "cwsr", "command", "large", "exports", "training")

if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("--only", nargs="+", choices=(*ON_CPU, "gpu"), default=ON_CPU, help="default: all but gpu")
    names = parser.parse_args().only
    print("| Work | sr-keras | Against (how many times faster sr-keras is) |\n|---|---|---|")
    for name in names:
        with tempfile.TemporaryDirectory() as scratch:
            os.environ["SR_KERAS_CACHE"] = str(Path(scratch) / "cache")
            for row in getattr(sections, name)(Path(scratch)):
                print(f"| {' | '.join(row)} |", flush=True)
