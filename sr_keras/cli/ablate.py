"""Run one of the papers' ablations at a chosen budget."""

import argparse

from sr_keras.cli.options import print_table
from sr_keras.cli.train import add_budget_arguments, budget_options, showing_progress
from sr_keras.errors import check_range
from sr_keras.training.studies import STUDIES

_SIZES = ("blocks", "filters", "levels")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("study", choices=STUDIES)
    add_budget_arguments(parser)
    parser.add_argument("--test", nargs="+", default=["set5", "set14"], metavar="SET", help="default: set5 set14")
    parser.add_argument("--seeds", type=int, default=3, metavar="N", help="runs of each row (default: 3)")
    for name in _SIZES:
        parser.add_argument(f"--{name}", type=int, help="for a smaller network than the paper's")


def run(options: argparse.Namespace) -> None:
    check_range("seeds", options.seeds, 1, 1000)
    from sr_keras.training.ablation import STANDARD_ERRORS, run_study, summarize

    study = STUDIES[options.study]
    sizes = {name: getattr(options, name) for name in _SIZES if getattr(options, name) is not None}
    with showing_progress() as progress:
        shared = {"progress": progress, **sizes, **budget_options(options)}
        scores = run_study(study, options.data, options.out, options.test, options.seeds, **shared)
    print()
    header = ["Set", "Network", f"PSNR at x{study.scale}", "Gap", "Seeds' spread", "Published"]
    print_table(header, summarize(study, scores, options.test))
    print(f"\nA gap to the first row is beyond the seeds' spread if it exceeds {STANDARD_ERRORS} standard errors.")
    print(f"The paper claims: {study.claim}." if study.claim else "Published figures are from the paper's full runs.")
