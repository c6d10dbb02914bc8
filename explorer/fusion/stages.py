"""With dynamic-shape fusion, CPU and GPU cluster twice, and each stage treats its clusters in its own way.

The mark is on the ops, so that it stays with any part of a cluster that is split on trial.
"""

from dataclasses import replace
from typing import Literal

from explorer.graph import Graph, Op

Stage = Literal[1, 6]
EARLY: Stage = 1
LATE: Stage = 6
_MARK = "clustered_in_stage"


def marked(node: Op, stage: Stage) -> Op:
    assert node.body is not None
    ops = tuple([replace(op, node_attrs={**op.node_attrs, _MARK: stage}) for op in node.body.ops])
    return replace(node, body=replace(node.body, ops=ops))


def stage_of(body: Graph | None) -> Stage | None:
    """Returns the stage that formed the cluster, or None if the run clusters only once."""
    return body.ops[0].node_attrs.get(_MARK) if body and body.ops else None
