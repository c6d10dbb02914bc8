"""Keeps what `tune` has measured on this machine, where a later `tune`, `advise` or page finds it."""

from __future__ import annotations

from collections import Counter
from contextlib import suppress

import msgspec

from explorer.analysis.search.paste import flags_to_paste
from explorer.fusion.settings import Settings
from explorer.graph import Model
from explorer.live.kernel_cache import KernelCache, digest
from explorer.readers.stored.tunings import TuningRecord


def model_digest(model: Model) -> str:
    """Is equal for two captures of one step with the same shapes, target and flags."""

    def of_model() -> str:
        ops = (op for each in model.graphs for op in (each.unfused or each.latest).leaves())
        counts = Counter((op.type, *((each.dtype, each.shape) for each in op.outputs)) for op in ops)
        typed = sorted(map(str, counts.items()))
        settings = Settings.for_model(model)
        return digest([typed, settings.target.name, settings.release.name, flags_to_paste(settings)])

    return model.memo("digest", None, of_model)


def save_tuning(record: TuningRecord, model: Model, version: str) -> None:
    """`version` is that of the MindSpore that made the runs."""
    KernelCache(version).write(f"tuning-{model_digest(model)}", msgspec.to_builtins(record))


def saved_tuning(model: Model, version: str | None = None) -> TuningRecord | None:
    """Returns the last tuning of this model. Without `version`, the MindSpore that was used last counts."""
    cache = (
        KernelCache(version) if version else KernelCache.of_release(Settings.for_model(model).release.name)
    )
    with suppress(msgspec.ValidationError):
        return msgspec.convert(cache and cache.read(f"tuning-{model_digest(model)}"), TuningRecord)
    return None
