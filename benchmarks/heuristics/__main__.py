"""XGNN and GNNInterpreter against the proved optima, on one thread: `python -m benchmarks.heuristics`."""

import argparse
import sys
from pathlib import Path

import torch
from threadpoolctl import threadpool_limits

from benchmarks.heuristics import present
from benchmarks.heuristics.cases import cases
from benchmarks.heuristics.measure import measure
from benchmarks.markdown import DOCS, around, rewrite
from benchmarks.reference import SHARED


def write_docs(results: present.Results, command: str, docs: Path = DOCS) -> None:
    image = "![Each proved graph beside the typical graph of each heuristic](images/heuristics.png)"
    rewrite(docs, "heuristics", f"Measured by `{command}`.", present.summary(results), image)
    present.picture(results, docs / "images/heuristics.png")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.heuristics", description=__doc__)
    parser.add_argument("--seeds", type=int, default=10, metavar="N", help="run seeds 0 to N - 1 (default: 10)")
    parser.add_argument("--docs", action="store_true", help="rewrite the results and picture of docs/benchmarks.md")
    parser.add_argument("--picture", type=Path, metavar="PNG", help="write the picture to this file")
    options = parser.parse_args()
    if options.seeds < 1:
        parser.error("--seeds must be at least 1")
    if not (SHARED / "models/optima.json").is_file():
        parser.error("the reference networks are missing: they belong in ../shared/models, beside the checkout")
    if options.docs:
        around(DOCS, "heuristics")

    torch.set_num_threads(1)
    torch.optim.SGD(
        [torch.zeros(1)]
    ).step()  # the first optimiser imports much of torch, which no method should pay for
    results = {}
    with threadpool_limits(1):
        for case in cases():
            print(f"{case.network_name}: {case.target}", file=sys.stderr, flush=True)
            results[case] = measure(case, range(options.seeds))
    print(present.tables(results))
    if options.picture:
        present.picture(results, options.picture)
    if options.docs:
        write_docs(results, f"{parser.prog} --seeds {options.seeds} --docs")


if __name__ == "__main__":
    main()
