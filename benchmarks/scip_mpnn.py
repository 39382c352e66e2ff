"""Runs SCIP-MPNN (Hojny et al. 2024) on its own MUTAG instances.

`$SCIP_MPNN` names a checkout of christopherhojny/SCIP-MPNN that holds its program, as `scipgnn`.
"""

import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

LIMIT = 60.0


def checkout() -> Path | None:
    return Path(os.environ["SCIP_MPNN"]).resolve() if "SCIP_MPNN" in os.environ else None


def verdict(folder: Path, graph: int, share: float, strength: int) -> tuple[str, float]:
    """With static bound tightening. It minimises the predicted class's margin, and stops once its sign is known."""
    with tempfile.TemporaryDirectory() as scratch:
        instance = f"{scratch}/instance"
        source = f"data_experiments/graph_classification_instances/graph_MUTAG_{graph}.gcinfo"
        writer = "scripts_experiments/create_temporary_data_graphclassification.py"
        subprocess.run(
            [sys.executable, writer, source, instance, str(share), str(strength), "1"], cwd=folder, check=True
        )
        options = ["-s", "settings/graphclassification_sbt.set", "-t", str(LIMIT)]
        command = [str(folder / "scipgnn"), "data_experiments/gnn_instances/model_MUTAG.gnn", instance, *options]
        log = subprocess.run(command, cwd=folder, check=True, capture_output=True, text=True).stdout
    best, bound, seconds = (
        float(next(iter(re.findall(rf"{name} *: +([-+]?\d\S*)", log)), "nan"))  # stopped in presolve, it has no bound
        for name in ("Primal Bound", "Dual Bound", "Total Time")
    )
    return "violated" if best < 0 else "holds" if bound > 0 else "undecided", seconds
