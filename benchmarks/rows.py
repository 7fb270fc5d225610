"""The rows of the benchmark's table."""

from benchmarks.race import Result

Row = tuple[str, str, str]  # The work, sr-keras's figure, and what that is set against.


def duration(seconds: float) -> str:
    return f"{seconds:.2f} s" if seconds >= 1 else f"{seconds * 1000:.{1 if seconds < 0.1 else 0}f} ms"


def gigabytes(size: int) -> str:
    return f"{size / 1e9:.2f} GB"


def versus(work: str, ours: Result, peers: dict[str, Result]) -> Row:
    ratios = [f"{name} {duration(own.seconds)} (**{own.seconds / ours.seconds:.2f}x**)" for name, own in peers.items()]
    return work, duration(ours.seconds), ", ".join(ratios)
