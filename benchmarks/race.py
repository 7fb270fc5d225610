"""Times contestants in turn, each in its own process, so that no two frameworks share threads or memory."""

import multiprocessing
import os
import resource
import time
from collections.abc import Callable
from multiprocessing.connection import Connection
from typing import NamedTuple

# Does one unit of work. It may return the seconds that count, if that is not the whole call.
Work = Callable[[], object]
Setup = Callable[[], Work]


class Result(NamedTuple):
    seconds: float  # The best warm call.
    cold_seconds: float  # Imports, setting up and the first call.
    peak_bytes: int  # Resident memory.


def _serve(setup: Setup, pipe: Connection) -> None:
    for stream in () if os.environ.get("SR_KERAS_VERBOSE") else (1, 2):
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream)
    try:
        start = time.perf_counter()
        work = setup()
        while True:
            own = work()
            whole = time.perf_counter() - start
            peak = max(resource.getrusage(who).ru_maxrss for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
            pipe.send((own if type(own) is float else whole, whole, peak))
            if not pipe.recv():
                return
            start = time.perf_counter()
    except Exception as error:
        pipe.send(RuntimeError(repr(error)))
        raise


def race(contestants: dict[str, Setup], rounds: int = 5) -> dict[str, Result]:
    """The best of `rounds` interleaved calls each, after one to warm up. With no rounds, the first call counts."""
    context = multiprocessing.get_context("spawn")
    pipes, processes, first = {}, [], {}

    def receive(name: str) -> tuple[float, float, int]:
        if isinstance(message := pipes[name].recv(), Exception):
            raise message
        return message

    try:
        for name, setup in contestants.items():
            pipes[name], theirs = context.Pipe()
            processes.append(context.Process(target=_serve, args=(setup, theirs)))
            processes[-1].start()
            theirs.close()
            first[name] = receive(name)
        calls = {name: [] if rounds else [first[name]] for name in contestants}
        for _ in range(rounds):
            for name, pipe in pipes.items():
                time.sleep(0.03)  # The last contestant's threads spin for a moment before they sleep.
                pipe.send(True)
                calls[name].append(receive(name))
    finally:
        for process in processes:
            process.kill()
            process.join()
    return {name: Result(min(runs)[0], first[name][1], runs[-1][2] * 1024) for name, runs in calls.items()}
