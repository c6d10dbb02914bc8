"""Shows which ranks of a distributed job are fused alike."""

from collections import Counter
from collections.abc import Mapping

from explorer.analysis.totals import totals_of
from explorer.fusion.pipeline import Fusion


def rank_table(fusions: Mapping[int, Fusion]) -> list[dict[str, int | None]]:
    """Returns a row for each rank. `same_as` is the lowest rank with the same totals and kernels."""
    first_with: dict[object, int] = {}
    rows = []
    for rank, fusion in sorted(fusions.items()):
        totals = totals_of(fusion)
        kernels = Counter(tuple(sorted(op.type for op in kernel.body.ops)) for kernel in fusion.kernels)
        twin = first_with.setdefault((totals, frozenset(kernels.items())), rank)
        counts = {"ops": totals.ops, "kernels": totals.kernels, "launches": totals.launches}
        rows.append({"rank": rank, **counts, "same_as": None if twin == rank else twin})
    return rows
