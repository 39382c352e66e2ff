"""A progress bar for `gnnx.run`. It is plain text, so a notebook shows it with no widgets installed."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

from tqdm import tqdm

from gnnx.events import Emit, Event, Note, Step
from gnnx.report.text import number, plain


@contextmanager
def progress_bar() -> Iterator[Emit]:
    with tqdm(total=1.0, desc="Loading", bar_format="{percentage:3.0f}%|{bar:20}| {elapsed} {desc}") as bar:

        def emit(event: Event) -> None:
            if isinstance(event, Note):
                bar.write("\n".join(map(plain, event.text.splitlines())), file=sys.stderr)
                return
            if isinstance(event, Step):
                text, share = event.task, event.done / event.total if event.total else 0.0
            else:
                text = f"{event.target}, {event.nodes} nodes: best {number(event.best)}, bound {number(event.bound)}"
                share = 1.0 if event.finished else event.fraction or 0.0
            bar.set_description_str(plain(text), refresh=False)
            bar.update(min(share, 1.0) - bar.n)

        yield emit
