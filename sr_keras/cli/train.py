"""Train a model, or resume the run in --out."""

import argparse
import os
from pathlib import Path

from sr_keras.architectures import PRECISIONS, SCALES, network_options
from sr_keras.errors import UsageError
from sr_keras.hardware import backend

# Without CUDA graphs, a training step on JAX spends half its time launching convolutions.
CUDA_GRAPHS = "--xla_gpu_enable_command_buffer=+CONVOLUTION --xla_gpu_graph_min_graph_size=1"


def add_budget_arguments(parser: argparse.ArgumentParser) -> None:
    """The options that `ablate` shares."""
    parser.add_argument("--data", nargs="+", required=True, metavar="SET", help="folders of images, or div2k")
    parser.add_argument("--out", type=Path, required=True, metavar="RUN", help="the run folder")
    parser.add_argument("--val", metavar="SET", help="validation images (default: a few held out of --data)")
    parser.add_argument("--recipe", choices=("fast", "paper"), default="fast", help="default: fast")
    budget = parser.add_mutually_exclusive_group()
    budget.add_argument("--steps", type=int, metavar="N", help="train for this many steps")
    budget.add_argument("--minutes", type=float, metavar="T", help="train for this long, compiling aside")
    parser.add_argument("--batch-size", type=int, metavar="B", help="patches per step, over all devices")
    parser.add_argument("--patch-size", type=int, metavar="P", help="a patch's side in low-resolution pixels")
    parser.add_argument("--learning-rate", type=float, metavar="RATE", help="the peak rate")
    parser.add_argument("--precision", choices=("auto", *PRECISIONS), default="auto")


def budget_settings(options: argparse.Namespace) -> dict:
    names = ("data", "val", "recipe", "steps", "minutes", "batch_size", "patch_size", "learning_rate")
    precision = None if options.precision == "auto" else options.precision
    return {name: getattr(options, name) for name in names} | {"precision": precision}


def use_cuda_graphs() -> None:
    if backend() == "jax":
        os.environ["XLA_FLAGS"] = f"{CUDA_GRAPHS} {os.environ.get('XLA_FLAGS', '')}"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--model", choices=network_options(), help="default: --init's, or mamnet")
    parser.add_argument("--scale", type=int, nargs="+", choices=SCALES, default=[], help="CWSR takes several")
    parser.add_argument("--init", metavar="M", help="start from this preset's or model's weights")
    parser.add_argument("--degradation", choices=("bicubic", "photo"), default="bicubic", help="default: bicubic")
    add_budget_arguments(parser)
    parser.add_argument("--seed", type=int, default=0, metavar="N")
    parser.add_argument("--checkpoint-seconds", type=float, default=30, metavar="S", help="default: 30")

    added: set[str] = set()  # Networks may share an option.
    for network, options in network_options().items():
        group = parser.add_argument_group(f"--model {network}")
        for name, option in options.items():
            if name in added:
                continue
            added.add(name)
            flag = f"--{name.replace('_', '-')}"
            if option.type is bool:
                group.add_argument(flag, action=argparse.BooleanOptionalAction, help=option.help)
            else:
                group.add_argument(flag, type=option.type, help=option.help)
    machines = parser.add_argument_group("several machines, on JAX")
    machines.add_argument("--coordinator", metavar="HOST:PORT", help="an address of worker 0")
    machines.add_argument("--workers", type=int, metavar="N", help="the number of processes")
    machines.add_argument("--worker", type=int, metavar="I", help="this process, from 0")


def run(options: argparse.Namespace) -> None:
    from sr_keras.files import printable
    from sr_keras.training.settings import Settings

    names = [name for network in network_options().values() for name in network]
    settings = Settings(
        model=options.model,
        scales=options.scale,
        network={name: getattr(options, name) for name in names if getattr(options, name) is not None},
        init=options.init,
        degradation=options.degradation,
        seed=options.seed,
        **budget_settings(options),
    )
    use_cuda_graphs()
    _join_workers(options)
    from sr_keras.training.run import train

    result = train(settings, options.out, checkpoint_seconds=options.checkpoint_seconds)
    print(f"The model is {printable(result)}")


def _join_workers(options: argparse.Namespace) -> None:
    given = [value is not None for value in (options.coordinator, options.workers, options.worker)]
    if not any(given):
        return
    if not all(given) or not 0 <= options.worker < options.workers:
        raise UsageError("--coordinator, --workers N and --worker (0 to N - 1) go together.")
    if backend() != "jax":
        raise UsageError("Training on several machines needs KERAS_BACKEND=jax.")
    import jax

    address = options.coordinator
    jax.distributed.initialize(address, options.workers, options.worker, coordinator_bind_address=address)
