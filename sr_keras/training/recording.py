"""Writes a run's state into its folder: logs, checkpoints and the best weights."""

from collections.abc import Mapping

import keras

from sr_keras.graph.weights import assign_weights, weight_arrays
from sr_keras.loading import archive_header
from sr_keras.training.folder import Checkpoint, RunFolder, save_model
from sr_keras.training.logs import Logs
from sr_keras.training.state import read_state
from sr_keras.training.trainer import Trainer
from sr_keras.training.validation import Validation


class Recorder:
    """Keeps the trainer's last good weights in `models`. Without `validation`, as on other workers, that is all.

    The first of `models` is the one that is saved.
    """

    def __init__(
        self,
        trainer: Trainer,
        models: list[keras.Model],
        folder: RunFolder,
        start: Checkpoint,
        validation: Validation | None,
    ) -> None:
        self._trainer, self._models, self._folder, self._validation = trainer, models, folder, validation
        self._header = archive_header(models[0])
        self._best = start.best
        if validation:
            self._logs = Logs(folder.path, start.step)
            if not start.arrays:
                self._save_checkpoint(0, 0.0)

    def __call__(self, step: int, seconds: float, values: dict[str, float]) -> Mapping[str, float]:
        arrays = weight_arrays(self._trainer.network)
        for model in self._models:
            assign_weights(model, arrays)
        if self._validation is None:
            return {}
        outputs = self._validation.outputs()
        scores = self._trainer.objective.scores(outputs, self._validation.truths)
        self._logs.write(step, {"seconds": seconds, **values, **scores}, self._validation.picture(outputs))
        merit = self._trainer.objective.merit(scores)
        if self._best is None or merit > self._best:
            save_model(self._models[0], self._folder.best)
            self._best = merit
        self._save_checkpoint(step, seconds)
        return scores

    def _save_checkpoint(self, step: int, seconds: float) -> None:
        arrays = weight_arrays(self._models[0]) | read_state(self._trainer)
        self._folder.save_checkpoint(self._header, Checkpoint(arrays, step, seconds, self._best))
