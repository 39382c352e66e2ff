"""Runs the papers' experiments from specs/, and redraws the pictures of docs/papers.md.

Needs the dev extra, and chromium on PATH for the two charts that are cut from a run's report.html.
"""

import argparse
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from playwright.sync_api import sync_playwright

from gnnx.report import pictures
from gnnx.report.scene import scene
from gnnx.report.text import number
from gnnx.results.folder import RunFolder

ROOT = Path(__file__).resolve().parents[1]


def run(scratch: Path, spec: str, *changes: str) -> RunFolder:
    out = Path(tempfile.mkdtemp(dir=scratch))
    flags = [flag for change in changes for flag in ("--set", change)]
    command = [sys.executable, "-m", "gnnx", "run", str(ROOT / f"specs/{spec}.yaml"), "--out", str(out), *flags]
    subprocess.run(command, check=True)
    return RunFolder.open(out)


def gallery(path: Path, title: str, *runs: RunFolder) -> None:
    panels = [
        pictures.Panel(scene(entry.graph), entry.target, f"margin {number(entry.margin)}, {entry.status}")
        for folder in runs
        for entry in folder.read_result().explanations
        if entry.graph is not None
    ]
    pictures.save(path, title, "", panels)


def cut(path: Path, folder: RunFolder, selector: str) -> None:
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.goto(folder.report_path.absolute().as_uri())
        page.locator(selector).first.screenshot(path=path)


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.papers", description=__doc__)
    parser.add_argument("--images", type=Path, default=ROOT / "docs/images", metavar="FOLDER")
    images = parser.parse_args().images
    images.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        gallery(images / "acyclic.png", "Is_Acyclic, 6 nodes", run(scratch, "acyclic"))
        gallery(images / "mutag.png", "MUTAG, 5 nodes", run(scratch, "mutag"))
        large = run(scratch, "shapes", "explain.type=auto", "explain.graph.nodes=10")
        gallery(images / "shapes.png", "Shapes, 5 and 10 nodes", run(scratch, "shapes"), large)
        cut(images / "star-wheel.png", run(scratch, "star-wheel"), "#logits figure")
        textbook = ("explain.solver.formulation=textbook", "explain.solver.time_limit=5m", "explain.graph.nodes=5")
        cut(images / "bounds.png", run(scratch, "acyclic", "explain.target=acyclic", *textbook), "#explanation-0")
        lrp = run(scratch, "lrp-mutag", "explain.rank_by=loss")
        for stem in ("located-0", "located-1", "mutagen-substructures", "nonmutagen-substructures"):
            shutil.copyfile(lrp.graphs_path / f"{stem}.png", images / f"lrp-{stem}.png")


if __name__ == "__main__":
    main()
