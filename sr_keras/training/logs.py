"""A run's CSV log and its TensorBoard curves and pictures. Neither needs TensorFlow."""

import csv
import io
import time
from pathlib import Path

import numpy as np
from tensorboard.compat.proto.event_pb2 import Event, SessionLog
from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.summary.writer.record_writer import RecordWriter

from sr_keras.files import atomic
from sr_keras.images.pillow import to_pillow


class Logs:
    """Appends to `log.csv` and `tensorboard/`, after dropping what a killed run logged beyond `step`."""

    def __init__(self, folder: Path, step: int) -> None:
        self._table = folder / "log.csv"
        self._events = folder / "tensorboard" / f"events.out.tfevents.{time.time_ns()}"
        self._events.parent.mkdir(exist_ok=True)
        self._event(file_version="brain.Event:2")
        self._event(step=step + 1, session_log=SessionLog(status=SessionLog.START))
        if self._table.exists():
            lines = self._table.read_bytes().splitlines(keepends=True)
            whole = [line for line in lines if line.endswith(b"\n")]
            rows = [line for line in whole[1:] if (first := line.split(b",")[0]).isdigit() and int(first) <= step]
            with atomic(self._table) as draft:
                draft.write_bytes(b"".join(whole[:1] + rows))

    def write(self, step: int, values: dict[str, float], sample: np.ndarray) -> None:
        with self._table.open("a", newline="") as file:
            table = csv.writer(file, lineterminator="\n")
            if not file.tell():
                table.writerow(["step", *values])
            table.writerow([step, *(f"{value:.6g}" for value in values.values())])
        png = io.BytesIO()
        to_pillow(sample).save(png, "PNG", compress_level=1)
        picture = Summary.Image(height=sample.shape[0], width=sample.shape[1], encoded_image_string=png.getvalue())
        entries = [Summary.Value(tag=name, simple_value=value) for name, value in values.items()]
        entries.append(Summary.Value(tag="bicubic, model, truth", image=picture))
        self._event(step=step, summary=Summary(value=entries))

    def _event(self, **fields: object) -> None:
        with self._events.open("ab") as file:
            RecordWriter(file).write(Event(wall_time=time.time(), **fields).SerializeToString())
