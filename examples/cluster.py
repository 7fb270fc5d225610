"""Enlarges a folder on a Dask cluster, or without --scheduler, on two local workers.

Every worker needs sr-keras installed, and must see both folders under the same paths. A rerun skips what is done.
"""

import argparse
import sys
from pathlib import Path

from dask.distributed import Client, as_completed

import sr_keras
from sr_keras.images import find_images


def enlarge(upscaler: sr_keras.Upscaler, source: Path, folder: Path) -> Path:
    return upscaler(source, output=f"{folder}/")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("output", type=Path)
    parser.add_argument("--model")
    parser.add_argument("--scale", type=float)
    parser.add_argument("--scheduler", help="such as tcp://HOST:8786")
    options = parser.parse_args()
    folder, output = options.folder.resolve(), options.output.resolve()

    # Workers on one machine share its memory, so each is given a budget.
    upscaler = sr_keras.Upscaler(options.model, scale=options.scale, max_memory="2G")
    sources = [path for path in find_images(folder)[0] if not path.is_relative_to(output)]
    local = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with Client(options.scheduler) if options.scheduler else Client(**local) as client:
        # Pickled once for each worker, with the model's weights if it is your own.
        shared = client.scatter(upscaler, broadcast=True, hash=False)
        tasks = [
            client.submit(enlarge, shared, source, output / source.parent.relative_to(folder), pure=False)
            for source in sources
        ]
        errors = [error for task in as_completed(tasks) if (error := task.exception())]
        for error in errors:
            print(error, file=sys.stderr)
        print(f"{len(tasks) - len(errors)} done, {len(errors)} failed, on {len(client.nthreads())} workers")
    return 1 if errors else 0


if __name__ == "__main__":
    sys.exit(main())
