"""The top of the page: the settings, the headline and the list of clusters."""

from explorer.analysis.summary import headline, op_types, remarks
from explorer.fusion.flags import LIMIT
from explorer.fusion.pipeline import Fusion
from explorer.fusion.reason import counted
from explorer.fusion.split.trace import Split
from explorer.fusion.targets import RELEASES, TARGETS
from explorer.widgets.views.blocks import Json

_TYPES_LENGTH = 44


def run_view(fusion: Fusion) -> Json:
    settings, splits, largest = fusion.settings, fusion.splits, fusion.largest_split
    return {
        "name": fusion.model.name,
        "lesson": fusion.model.lesson,
        "headline": headline(fusion),
        "remarks": remarks(fusion),
        **settings.to_json(),
        "targets": list(TARGETS),
        "releases": list(RELEASES),
        "limit": settings[LIMIT],
        "clusters": [_cluster(split) for split in splits],
        "largest": splits.index(largest) if largest else 0,
    }


def _cluster(split: Split) -> Json:
    ops = split.graph.ops
    types = op_types(split.graph, range(len(ops)))
    if len(types) > _TYPES_LENGTH:
        types = types[:_TYPES_LENGTH].rpartition(" ")[0] + " …"
    label = f"{counted(len(ops), 'op')} → {counted(len(split.areas), 'area')}: {types}"
    return {"name": split.name, "label": label, "ops": [op.name for op in ops]}
