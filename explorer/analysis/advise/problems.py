"""The findings about a run as a whole: what is wrong with it, and what is not its lever."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

from explorer.analysis.advise.causes import LIMIT_CODE
from explorer.analysis.advise.finding import Finding, sentence
from explorer.analysis.advise.moves import compile_failure, failure_suspects, maybe_wrong
from explorer.analysis.advise.sizes import Sizes, dynamic_inputs
from explorer.analysis.build import cached_build
from explorer.analysis.search.edits import edited, exclusions
from explorer.analysis.search.hazards import Miscompiled, hazards_met
from explorer.analysis.search.paste import MEASURE_LIMITS, help_to_run, line_to_paste
from explorer.fusion.flag_check import NotModelled, check_flags
from explorer.fusion.pipeline import Fusion
from explorer.fusion.reason import counted, listed
from explorer.graph.message import Help
from explorer.kernels.inlining import is_slow_to_compile
from explorer.readers.stored.measurements import seconds_text

_SLOW_SECONDS = 10
_NAMED = 3


def problems(fusion: Fusion, sizes: Sizes) -> Iterator[Finding]:
    """Yields what is wrong with a run, the gravest first."""
    settings = fusion.settings
    if failure := compile_failure(fusion):
        yield _compile_finding(fusion, failure)
    yield from _build_findings(fusion)
    if doubtful := maybe_wrong(fusion):
        yield _wrong_finding(fusion, doubtful)
    if hazards := hazards_met(fusion):
        yield Finding("hazard", "Your flags are known to fail", f"{'; '.join(hazards.values())}.", "problem")
    if settings["opt_level"] == 0:
        yield Finding("fusion-off", "Fusion is off", "--opt_level=0 switches every pass off.", "problem")
    elif not fusion.kernels:
        yield Finding("nothing-fused", "Nothing is fused", _why_nothing(fusion), "problem")
    if faults := sorted(check_flags(settings, fusion.model), key=lambda each: isinstance(each, NotModelled)):
        texts = [f"{fault}.".replace("?.", "?") for fault in faults[:_NAMED]]
        texts += [f"And {len(faults) - _NAMED:,} more."] * (len(faults) > _NAMED)
        title = "A flag is not modelled" if isinstance(faults[0], NotModelled) else "A flag does nothing"
        yield Finding(faults[0].code, title, " ".join(texts), "problem")
    if not sizes and (inputs := dynamic_inputs(fusion.model)):
        shown = listed([f"{name} is {tensor.type_text}" for name, tensor in inputs.items()][:_NAMED])
        sizing = Help("Give example sizes with --sizes, so that their bytes count.")
        yield Finding("unknown-sizes", "Some shapes are dynamic", f"{shown}.", "problem", help=(sizing,))


def _compile_finding(fusion: Fusion, failure: str) -> Finding:
    if suspects := failure_suspects(fusion):
        names = listed([edit.op_type for edit in suspects])
        way_out = Help(f"Your flags force {names} on {fusion.settings.generator}. The plan takes that back.")
    else:
        way_out = _building(fusion)
    title = "MindSpore failed to compile this run"
    return Finding("compile-failed", title, failure, "problem", help=(way_out,), is_measured=True)


def _wrong_finding(fusion: Fusion, doubtful: Sequence[Miscompiled]) -> Finding:
    ops = list(dict.fromkeys(each.op for each in doubtful))
    kinds = listed(list(dict.fromkeys(f"a {each.kind}" for each in doubtful)))
    facts = (
        f"This model has {kinds}. In real trials, {fusion.settings.generator} computed such kernels wrongly "
        "for some shapes, and reported no error."
    )
    safe = edited(fusion.settings, (exclusions(op)[0] for op in ops))
    steps = (
        Help("These flags keep it out of the kernels, as the plan does:", line_to_paste(safe)),
        help_to_run("To find out whether your shapes are affected", "build", fusion),
    )
    title, count = f"A fused {ops[0].type} may give wrong values", counted(len(ops), "op")
    return Finding("known-wrong", title, facts, "problem", tuple(ops), count=count, help=steps)


def _building(fusion: Fusion) -> Help:
    return help_to_run("To find flags under which every kernel builds", "build", fusion)


def _why_nothing(fusion: Fusion) -> str:
    if fusion.fidelity == "recorded" and fusion.model.flags is None:
        return "Fusion may have been off. On Ascend jit_level O1 switches it on, and elsewhere --opt_level=2."
    cause = "no cluster holds ops that a pattern joins" if fusion.splits else "no op enters a cluster"
    return f"Fusion is on, but {cause}, for the causes below."


def _build_findings(fusion: Fusion) -> Iterator[Finding]:
    """Reports kernels that failed or were slow in earlier builds, and others that look slow to compile."""
    if fusion.model.is_outline:
        return
    build = cached_build(fusion)
    known = [each for each in build.kernels if each.built] if build else []
    if failing := [each for each in known if each.failure]:
        ops = tuple(op for each in failing for op in each.uses[0].body.ops)
        is_wrong = all(each.built and each.built.value_error for each in failing)
        how = "computes wrong values in" if is_wrong else "cannot build"
        title = f"MindSpore {how} {counted(len(failing), 'kernel')}"
        detail = f"{sentence(failing[0].types)}: {str(failing[0].failure).rstrip('.')}."
        yield Finding(
            "build-fails", title, detail, "problem", ops, help=(_building(fusion),), is_measured=True
        )
    seconds = {each.uses[0]: each.built.compile_seconds or 0 for each in known if each.built}
    tried = {kernel for each in known for kernel in each.uses}
    slow = [kernel for kernel, spent in seconds.items() if spent >= _SLOW_SECONDS]
    if is_measured := bool(slow):
        detail = f"The slowest took {seconds_text(max(seconds.values()))}."
        title = f"{counted(len(slow), 'kernel')} compiled slowly"
    else:
        untried = (kernel for kernel in fusion.kernels if kernel not in tried)
        slow = (
            [k for k in untried if is_slow_to_compile(k.body)] if fusion.settings.target.name == "cpu" else []
        )
        detail = "AKG writes out each shared value wherever it is used, which makes these very large."
        title = f"{counted(len(slow), 'kernel')} will probably compile slowly"
    if slow:
        ops = tuple(op for kernel in slow for op in kernel.body.ops)
        yield Finding(
            "slow-compile", title, detail, "problem", ops, help=_tuning(fusion), is_measured=is_measured
        )


def limit_finding(fusion: Fusion, causes: Sequence[Finding]) -> Finding:
    """Says whether the size limit binds. If so, one of `causes` may hold the boundaries that it makes."""
    settings = fusion.settings
    limit = f"The size limit of {settings['composite_op_limit_size']:,}"
    if bound := [split for split in fusion.splits if split.next_limit is not None]:
        cuts = next(
            (each for each in causes if each.code == LIMIT_CODE), Finding(LIMIT_CODE, "", kind="cause")
        )
        title = f"{limit} binds in {counted(len(bound), 'cluster')}"
        return replace(cuts, title=title, facts="Counts cannot choose it.", help=_tuning(fusion))
    largest = max(len(kernel.body.ops) for kernel in fusion.kernels)
    return Finding(
        "limit-idle", f"{limit} does not bind", f"The largest kernel has {counted(largest, 'op')}."
    )


def _tuning(fusion: Fusion) -> tuple[Help]:
    if fusion.settings.target.name == "cpu":
        return (help_to_run("To time other limits", "sweep", fusion, "--measure"),)
    return (Help(f"To time other limits on the device, {MEASURE_LIMITS}"),)
