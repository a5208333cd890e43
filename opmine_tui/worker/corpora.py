"""The process that does one job on a user's files: a preview, a comparison or tuning."""

import os
import threading
import time

from engine.core.errors import UserError
from engine.core.progress import Notice, Notify, Progress
from engine.corpus.reader import read
from engine.report.previews import Preview
from engine.workflows.tuning.plan import load_recipe, plan
from opmine_tui.wording import for_screen
from opmine_tui.worker.messages import Done, Job
from opmine_tui.worker.pipes import Pipes, serve

_GRACE_SECONDS = 30  # For a large model's step to end, and its checkpoint to be saved.
_LISTED = 50


def _do(job: Job, report: Notify) -> Done:
    recipe = load_recipe(None, base=job.base)
    if job.kind == "tune":
        from engine.report.terminal import card_lines
        from engine.workflows.tuning.job import tune

        made = tune(job.name, job.selection, recipe, report, job.device, None, job.min_words)
        return Done([line for own in made for line in (*card_lines(own), "")], made=made)
    reading = read(job.selection, recipe.cleaning, report)
    if job.kind == "preview":
        preview = Preview.of(reading, planned := plan(reading, recipe, job.min_words))
        return Done(preview.lines(for_screen), preview.columns, tunable=bool(planned.tuned))
    from engine.measures.sentiment import load_scorer
    from engine.report import comparisons
    from engine.report.terminal import aligned
    from engine.stats.groups import compare_groups

    scorer = load_scorer(job.analysis.scorer, job.device, report)
    comparison = compare_groups(reading, job.analysis, scorer, 1, report)
    found = (f"{n}. {insight.text}" for n, insight in enumerate(comparison.insights[:_LISTED], 1))
    lines = [*aligned(comparisons.group_rows(comparison)), "", *found, comparison.note]
    lines += map(for_screen, reading.remarks())
    return Done(lines, report=list(comparisons.report(comparison, reading, [])))


def _work(pipes: Pipes) -> None:
    job, cancelled = next(pipes.requests()), threading.Event()

    def listen() -> None:
        next(pipes.requests(), None)  # A cancel, or the end of the UI.
        cancelled.set()
        time.sleep(_GRACE_SECONDS * (job.kind == "tune"))
        os._exit(0)

    def report(event: Progress | Notice) -> None:
        if cancelled.is_set():
            raise KeyboardInterrupt  # Between two steps, where a checkpoint can be saved.
        pipes.send(event)

    threading.Thread(target=listen, daemon=True).start()
    try:
        pipes.send(_do(job, report))
    except UserError as error:
        pipes.send(Done([], error=for_screen(error)))


serve(_work)
