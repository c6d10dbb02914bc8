"""The Values panel: starts `bisect` on the user's job, and marks the culprit on the graph."""

from collections.abc import Iterator

from explorer.analysis.bisect import Bisection, bisect
from explorer.analysis.search.goals.restore import outline
from explorer.analysis.search.paste import ADD_SCRIPT, flags_to_paste
from explorer.fusion.flags import export_line
from explorer.fusion.kernel import Kernel
from explorer.graph import ExplorerError
from explorer.kernels.composite import kernel_identity
from explorer.widgets.views import blocks
from explorer.widgets.views.blocks import Json, Panel
from explorer.widgets.views.context import Context
from explorer.widgets.views.overview import source_links

_ABOUT = (
    "Does the loss differ, or turn NaN, with fusion on? A bisection runs the first steps of your job with "
    "fusion off and on, and narrows a difference down to the kernel that is to blame."
)
_STAND_INS = (
    "This run was captured on stand-ins for the device, which compute nothing, so there are no values to "
    "compare. Run `fusion-explorer bisect` on a machine that has the device."
)


def panel(context: Context) -> Panel:
    opened, settings = context.opened, context.fusion.settings
    if opened.model.is_from_stand_ins:
        return Panel([blocks.text(_ABOUT), blocks.text(_STAND_INS, "warning")])
    if opened.job and context.pressed():
        try:
            found = bisect(opened.job, flags=flags_to_paste(settings), progress=context.progress)
        except ExplorerError as error:
            return Panel([blocks.error(error), *_offer(context)])
        opened.kept["bisection", settings] = found
    if not (kept := opened.kept.get(("bisection", settings))):
        return Panel([blocks.text(_ABOUT), *_offer(context)])
    kernels = _culprits_on_show(context, kept)
    return Panel(
        [*_findings(kept, kernels), *_offer(context)],
        scene="ops",
        groups=[
            blocks.group([op.name for op in each.body.ops], each.short_name, state="refused")
            for each in kernels
        ],
        tags=[blocks.tag(each.body.ops[-1].name, "refused", "culprit") for each in kernels],
    )


def _culprits_on_show(context: Context, found: Bisection) -> list[Kernel]:
    """A bisection captures the job anew, so its kernels are matched with the page's by ops and shapes."""
    for key in (kernel_identity, outline):  # a predicted kernel may differ in the order of its ops
        wanted = {key(each.kernel) for each in found.culprits}
        if kernels := [kernel for kernel in context.fusion.kernels if key(kernel) in wanted]:
            return kernels
    return []


def _findings(found: Bisection, kernels: list[Kernel]) -> Iterator[Json]:
    links = source_links([op for kernel in kernels for op in kernel.body.ops])
    use = {export_line(found.flags): ({"settings": {"flags": found.flags}}, "Use these")}
    verdict, *others = found.messages
    yield blocks.message(verdict, "bad" if found.differs else "good")
    yield from (blocks.message(each, source_links=links, help_actions=use) for each in others)
    if found.script and found.differs:
        about = blocks.text("It needs only MindSpore, and holds none of your code or data.", "muted")
        yield blocks.fold(
            "A script that shows the fault, for a bug report", [about, blocks.code(found.script)]
        )
    rows = [{"flags": each.flags, "result": "works" if each.works else "wrong"} for each in found.trials]
    yield blocks.fold(f"The flags that were run ({len(rows)})", [blocks.table("", rows)])


def _offer(context: Context) -> Iterator[Json]:
    if job := context.opened.job:
        about = f"This runs {job.name} three to twelve times under the flags above, in a sandbox."
        yield blocks.text(about, "muted", context.button("bisect"), "Bisect")
    else:
        how = "To bisect from this page, start it with --script and your job's command."
        yield blocks.text(f"{how} Or run this, adding {ADD_SCRIPT}:", "muted")
        yield blocks.code("fusion-explorer bisect")
