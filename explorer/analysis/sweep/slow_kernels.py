"""Kernels that AKG will be slow to compile, at the current limit and at others, told without compiling."""

from __future__ import annotations

from collections.abc import Sequence

from explorer.analysis.build.result import kernel_description
from explorer.analysis.search.limits import splits_at
from explorer.fusion.kernel import kernels_of
from explorer.fusion.pipeline import Fusion
from explorer.fusion.split.trace import Split
from explorer.kernels.composite import composite_json
from explorer.kernels.inlining import SAFE_SIZE, SLOW_SIZE, inlined_size, tree_size


def is_on_akg_for_cpu(fusion: Fusion) -> bool:
    return (fusion.settings.target.device, fusion.settings["kernel_generator"]) == ("CPU", "AKG")


class SlowKernels:
    def __init__(self, fusion: Fusion, splits: Sequence[Split]) -> None:
        self._fusion = fusion
        self._is_safe: dict[int, bool] = {}
        # No part of a cluster has a larger expression than the whole, were each of its ops a result.
        self._splits = [each for each in splits if len(each.graph.ops) * tree_size(each.graph) >= SAFE_SIZE]
        sizes = {kernel: inlined_size(kernel.body) for kernel in kernels_of(self._splits)}
        self._size = max(sizes.values(), default=0)
        self.worst = max(sizes, key=sizes.__getitem__) if self._size >= SLOW_SIZE else None

    @property
    def warning(self) -> str | None:
        if not self.worst:
            return None
        kernel = kernel_description(composite_json(self.worst, self._fusion).name, [self.worst])
        size = f"{self._size:,}" if self._size < 10**12 else "over a trillion"
        return f"Compiling may be slow: with shared values inlined, {kernel} has {size} ops."

    def is_safe_at(self, limit: int) -> bool:
        if limit not in self._is_safe:
            [splits] = splits_at(self._fusion, self._splits, [limit])
            self._is_safe[limit] = all(inlined_size(kernel.body) < SAFE_SIZE for kernel in kernels_of(splits))
        return self._is_safe[limit]
