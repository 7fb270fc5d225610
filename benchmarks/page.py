"""Writes a section's rows into docs/speed.md, under the processor that they were measured on."""

import re
from collections.abc import Sequence
from pathlib import Path

import sr_keras
from benchmarks.rows import Row
from sr_keras import hardware
from sr_keras.runtimes.openvino import core

PAGE = Path(__file__).parents[1] / "docs" / "speed.md"
HEADER = "| Work | sr-keras | Against (how many times faster sr-keras is) |\n|---|---|---|"


def line(row: Row) -> str:
    return f"| {' | '.join(row)} |"


def write(section: str, rows: Sequence[Row]) -> None:
    name = core().get_property("CPU", "FULL_DEVICE_NAME").strip()
    instructions = "with" if hardware.has_bfloat16() else "without"
    machine = f"{hardware.usable_cores()} cores of an {name} {instructions} bfloat16"
    caption = f"*Version {sr_keras.__version__}, on {'a GPU' if section == 'gpu' else machine}.*"
    table = "\n".join([caption, "", HEADER, *map(line, rows)])
    block = re.compile(rf"(?s)(<!-- {section} -->\n).*?(<!-- end -->)")
    PAGE.write_text(block.sub(lambda match: f"{match[1]}{table}\n{match[2]}", PAGE.read_text()))
