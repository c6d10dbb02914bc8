"""The real compiler's part of the Tune and Kernels panels: what it found before, and the ways to ask it.

It is started only by a click, and only if the user named an interpreter when starting the page.
"""

from collections.abc import Iterator

from explorer.analysis.build import Build, build, cached_build
from explorer.analysis.search.paste import help_to_run
from explorer.analysis.sweep import Sweep
from explorer.analysis.sweep.measuring import measured, why_not_measurable
from explorer.analysis.sweep.recommendation import Rule
from explorer.widgets.views import blocks
from explorer.widgets.views.blocks import Json
from explorer.widgets.views.context import Context

_SHOWN_FAILURES = 5


class Compiler:
    def __init__(self, context: Context) -> None:
        self._context, self._python, self._kept = context, context.opened.python, context.opened.kept

    @property
    def runs(self) -> int:
        """How often the page has started the compiler. Each run may have changed the cache of builds."""
        return int(self._kept.get("compiler runs", 0))

    def run_if_asked(self, swept: Sweep | None = None, rule: Rule | None = None) -> None:
        """Starts the compiler if the user has just pressed Measure or Build."""
        context = self._context
        if not self._python or not (job := context.pressed()):
            return
        self._kept["compiler runs"] = self.runs + 1
        if job == "measure" and swept and rule:
            measured(swept, self._python, rule, context.progress)
        else:
            self._kept["build", context.fusion.settings] = build(
                context.fusion, self._python, progress=context.progress
            )

    def times(self, swept: Sweep) -> Iterator[Json]:
        yield blocks.heading("Times")
        if cause := why_not_measurable(swept):
            yield blocks.text(cause, "muted")
        elif self._python:
            about = "Build the kernels of the limits that could win, and time them. It takes a minute or so."
            yield blocks.text(about, "muted", self._context.button("measure"), "Measure")
        else:
            about = "To measure" if not swept.timings else "These were measured earlier. To measure again"
            yield blocks.text(f"{about}, start the page with --python.", "muted")
            cluster = [f"--cluster={swept.cluster}"] if swept.cluster else []
            yield from self._command("To measure them outside the page", "sweep", "--measure", *cluster)

    def failures(self) -> Iterator[Json]:
        fusion = self._context.fusion
        built: Build | None = self._kept.get(("build", fusion.settings)) or cached_build(fusion)
        if not built or not built.failures:
            return
        may_search = self._python and not built.fixes
        search = self._context.button("build") if may_search else None
        yield blocks.text(built.headline, "bad", search, "Find flags that build")
        for kernel in built.failures[:_SHOWN_FAILURES]:
            yield blocks.text(f"{kernel.description}: {kernel.failure}")
        for fix in built.fixes:
            yield blocks.text(fix.text, "good", {"settings": {"flags": fix.flags}}, "Use these")
        if not self._python:
            yield from self._command("To find flags that build", "build")

    def offer_to_build(self) -> Json:
        about = "The real back end can tell whether each kernel builds, and how long it takes."
        if self._python:
            return blocks.text(about, "muted", self._context.button("build"), "Build them")
        how = blocks.text(f"{about} Start the page with --python.", "muted")
        return blocks.fold(
            "Build them with MindSpore", [how, *self._command("To build them outside the page", "build")]
        )

    def _command(self, purpose: str, verb: str, *options: str) -> Iterator[Json]:
        text, command = help_to_run(purpose, verb, self._context.fusion, *options)
        yield blocks.text(text, "muted")
        yield blocks.code(command)
