import os
import shutil

import pytest
from playwright.sync_api import sync_playwright

from gnnx.report.page import render
from gnnx.results import models as m
from tests.support import results as made

SPEC = "dataset: </pre><script>alert(3)</script>\n# " + "long" * 100


@pytest.fixture(scope="module")
def tab():
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if program is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs chromium on PATH")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program)
        yield browser.new_context(offline=True).new_page()
        browser.close()


@pytest.fixture
def visit(tab, tmp_path):
    """Open a report, and require that it asks for no other file and logs no complaint."""
    path, heard = tmp_path / "report.html", []

    def listen(event):
        heard.append(getattr(event, "url", event))

    def visit(result, evidence, width=1200):
        path.write_text(render(result, evidence, SPEC), encoding="utf-8")
        tab.set_viewport_size({"width": width, "height": 800})
        tab.goto(path.as_uri())
        assert heard == [path.as_uri()]
        return tab

    for kind in ("request", "console"):
        tab.on(kind, listen)
    yield visit
    for kind in ("request", "console"):
        tab.remove_listener(kind, listen)


def sections(page):
    """The sections, which must be exactly those that the menu links to."""
    found = page.locator("section").evaluate_all("all => all.map(one => one.id)")
    assert page.locator("nav a").evaluate_all("all => all.map(one => one.hash.slice(1))") == found
    return found


def test_a_graph_run_shows_everything(visit):
    page = visit(made.graph_run(), made.evidence())
    assert sections(page) == ["explanations", "stability", "logits", "training", "dataset", "spec"]
    first = page.locator("#explanation-0")
    assert first.locator(".graph").first.locator("text").all_text_contents() == ["C", "C", "Cl", "N", "O", "O"]
    assert first.locator(".graph").first.bounding_box()["height"] > 150
    for phrase in ("Proved:", "Warning, tie", "nearest real graph", "nodes explored", "bound", "violated"):
        assert phrase in first.inner_text()
    assert (page.locator("#logits .mark").count(), page.locator("#logits path.dots").count()) == (3, 2)
    assert page.locator("#training path.line").count() == 3
    assert page.locator("#dataset .graph").count() == 2
    page.locator("a.card").last.click()
    assert "Not proved optimal" in page.locator("article:target").inner_text()


@pytest.mark.parametrize("classes", [made.CLASSES, None])
def test_an_lrp_run_shows_everything(visit, classes):
    page = visit(made.lrp_run(classes, estimated=True), made.evidence(classes))
    assert sections(page) == ["substructures", "locations", "logits", "training", "dataset", "spec"]
    assert page.locator("#substructures .graph").count() == (6 if classes else 3)
    assert page.locator("#locations .halo").count() == 3
    assert "is an estimate" in page.inner_text("main")


def test_weights_alone_and_an_early_interrupt_still_make_a_page(visit):
    data = m.DatasetInfo(graphs=0, classes=made.CLASSES)
    entries = [made.no_graph("unknown")]
    result = made.result(dataset=data, model=m.ModelInfo(parameters=3), explanations=entries, interrupted=True)
    page = visit(result, m.Evidence())
    assert sections(page) == ["explanations", "spec"]
    assert "interrupted" in page.inner_text("main") and "None" not in page.inner_text("body")


@pytest.mark.parametrize("run", [made.graph_run, made.lrp_run])
def test_hostile_names_stay_text_and_fit_a_phone(visit, run):
    result, evidence = run(made.HOSTILE), made.evidence(made.HOSTILE)
    result.dataset.name = made.HOSTILE[0]
    evidence.type_counts = dict.fromkeys(made.HOSTILE, 1)
    evidence.samples[0].graph = made.typed(made.HOSTILE, [(0, 1)], made.HOSTILE)
    page = visit(result, evidence, width=340)
    assert page.locator("script, img, [onerror]").count() == 0
    assert page.inner_text("h1") == made.HOSTILE[0]
    assert page.text_content("#spec pre") == SPEC
    assert "{{7*7}}" in page.inner_text("main")
    assert page.evaluate("document.documentElement.scrollWidth") <= 340


def test_molecules_are_drawn_and_fit_a_phone(visit):
    page = visit(made.molecule_run("lowest"), made.evidence(None), width=340)
    second = page.locator("#explanation-1")
    assert second.locator(".graph").count() == 3 and second.locator(".graph path").count() > 30
    for phrase in ("out of distribution", "Nitrobenzene", "open nodes", "The time limit stopped it"):
        assert phrase in second.inner_text()
    assert page.evaluate("document.documentElement.scrollWidth") <= 340
