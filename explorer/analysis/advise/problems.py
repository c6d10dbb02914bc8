"""The findings about a run as a whole: what is wrong with it, and what is not its lever."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

from explorer.analysis.advise.causes import LIMIT_CODE, Causes, types_text
from explorer.analysis.advise.finding import Finding, sentence
from explorer.analysis.advise.moves import hazards_met
from explorer.analysis.advise.sizes import Sizes, dynamic_inputs
from explorer.analysis.build import cached_build
from explorer.analysis.cost import Weigh, bytes_moved, is_launched
from explorer.analysis.times import times_of
from explorer.fusion.flag_check import NotModelled, check_flags
from explorer.fusion.pipeline import Fusion
from explorer.fusion.reason import counted, listed
from explorer.kernels.inlining import is_slow_to_compile
from explorer.readers.stored.measurements import seconds_text

_SLOW_SECONDS = 10
_NAMED = 3


def problems(fusion: Fusion, sizes: Sizes) -> Iterator[Finding]:
    """The gravest first."""
    settings = fusion.settings
    yield from _build_findings(fusion)
    if hazards := hazards_met(fusion):
        yield Finding("hazard", "Your flags are known to fail", f"{'; '.join(map(str, hazards))}.", "problem")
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
        detail = f"{shown}. Give example sizes (--sizes), so that their bytes count."
        yield Finding("unknown-sizes", "Some shapes are dynamic", detail, "problem")


def _why_nothing(fusion: Fusion) -> str:
    if fusion.fidelity == "recorded" and fusion.model.flags is None:
        return "Fusion may have been off. On Ascend jit_level O1 switches it on, and elsewhere --opt_level=2."
    cause = "no cluster holds ops that a pattern joins" if fusion.splits else "no op enters a cluster"
    return f"Fusion is on, but {cause}, for the causes below."


def _build_findings(fusion: Fusion) -> Iterator[Finding]:
    """From what `build` has learnt; for a kernel that it has not tried, from the sign of a slow compile."""
    if fusion.model.is_outline:
        return
    build = cached_build(fusion)
    known = [each for each in build.kernels if each.built] if build else []
    way_out = "`fusion-explorer build` finds flags under which every kernel builds."
    if failing := [each for each in known if each.failure]:
        ops = tuple(op for each in failing for op in each.uses[0].body.ops)
        title = f"MindSpore cannot build {counted(len(failing), 'kernel')}"
        detail = f"{sentence(failing[0].types)}: {str(failing[0].failure).rstrip('.')}. {way_out}"
        yield Finding("build-fails", title, detail, "problem", ops)
    seconds = {each.uses[0]: each.built.compile_seconds or 0 for each in known if each.built}
    tried = {kernel for each in known for kernel in each.uses}
    if slow := [kernel for kernel, spent in seconds.items() if spent >= _SLOW_SECONDS]:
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
        yield Finding("slow-compile", title, f"{detail} {_tuning(fusion)}", "problem", ops)


def limit_finding(fusion: Fusion, causes: Sequence[Finding]) -> Finding:
    """`causes` may have the boundaries that it makes."""
    settings = fusion.settings
    limit = f"The size limit of {settings['composite_op_limit_size']:,}"
    if bound := [split for split in fusion.splits if split.next_limit is not None]:
        cuts = next(
            (each for each in causes if each.code == LIMIT_CODE), Finding(LIMIT_CODE, "", kind="cause")
        )
        title = f"{limit} binds in {counted(len(bound), 'cluster')}"
        return replace(cuts, title=title, detail=f"Counts cannot choose it. {_tuning(fusion)}")
    largest = max(len(kernel.body.ops) for kernel in fusion.kernels)
    return Finding(
        "limit-idle", f"{limit} does not bind", f"The largest kernel has {counted(largest, 'op')}."
    )


def _tuning(fusion: Fusion) -> str:
    command = "sweep --measure" if fusion.settings.target.name == "cpu" else "measure --limits"
    return f"`fusion-explorer {command}` times other limits."


def fixed_finding(fusion: Fusion, causes: Causes, weigh: Weigh) -> Finding | None:
    if not (ops := [op for op in causes.fixed if is_launched(op)]):
        return None
    times = times_of(fusion)
    weights = times.plain_ops if times else {op: bytes_moved(op, weigh) for op in ops}
    title = "These stay plain ops" if fusion.model.is_outline else "No safe flag fuses the rest"
    finding = Finding("library-ops", title, f"They are {types_text(ops, weights)}.", launches=len(ops))
    return replace(finding, count=counted(len(ops), "op"), time_share=causes.time_share(ops))
