"""Trains every row of a study with several seeds, and says which differences stand out from the seeds' spread."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from sr_keras.data.sets import SetName, open_set
from sr_keras.errors import UsageError
from sr_keras.evaluation import evaluate
from sr_keras.training import train
from sr_keras.training.progress import logger
from sr_keras.training.studies import PUBLISHED_SETS, Study

STANDARD_ERRORS = 3


def run_study(
    study: Study, data: Sequence[SetName], out: Path, tests: Sequence[str], seeds: int, **options: Any
) -> np.ndarray:
    """PSNR as `(rows, seeds, test sets)`. `options` go to `train`. Runs that have finished are not trained again."""
    if varied := options.keys() & {name for row in study.rows.values() for name in row.network}:
        raise UsageError(f"This study varies `{min(varied)}` itself.")
    for name in tests:
        open_set(name, study.scale, "validation")  # Fails now, not after the training.
    scores = []
    for name, row in study.rows.items():
        for seed in range(seeds):
            logger.info("%s, seed %d", name, seed)
            run = out / f"{name}-seed{seed}"
            train(study.model, data, out=run, scale=study.scale, seed=seed, **options, **row.network)
            scores.append([result["psnr"] for result in evaluate(run, tests)])
    return np.reshape(scores, (len(study.rows), seeds, len(tests)))


def summarize(study: Study, scores: np.ndarray, tests: Sequence[str]) -> list[list[str]]:
    """For each set and row: the mean, its deviation over seeds, the gap to the first row, and the paper's figure."""
    seeds, lines = scores.shape[1], []
    for column, test in enumerate(tests):
        means = scores[..., column].mean(axis=1)
        deviations = scores[..., column].std(axis=1, ddof=1) if seeds > 1 else np.full(len(means), np.inf)
        # The rows share one estimate of the seeds' spread, since a few seeds say little about each row's own.
        noise = STANDARD_ERRORS * np.sqrt(np.mean(deviations**2) * 2 / seeds)
        for index, (name, row) in enumerate(study.rows.items()):
            gap = means[index] - means[0]
            verdict = "one seed: no claim" if seeds == 1 else "beyond" if abs(gap) > noise else "within"
            published = dict(zip(PUBLISHED_SETS, row.published, strict=False)).get(Path(test).name.lower())
            spread = f" ± {deviations[index]:.3f}" if seeds > 1 else ""
            comparison = [f"{gap:+.3f}", verdict] if index else ["", ""]
            lines.append(
                [test, name, f"{means[index]:.3f}{spread}", *comparison, f"{published:.2f}" if published else ""]
            )
    return lines
