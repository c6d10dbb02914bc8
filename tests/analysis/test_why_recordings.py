"""Answers on every recorded split. FUSION_EXPLORER_EXHAUSTIVE=1 asks about every edge, not a sample."""

import json
import os
import random

import pytest

from explorer.analysis.causes.reasons import NoPattern
from explorer.analysis.why import boundaries, why
from explorer.fusion.pipeline import fuse
from explorer.fusion.settings import Settings
from explorer.fusion.split.op_classes import LIGHT
from explorer.readers import load
from tests.recordings import DATA, SPLIT_CASES

EXHAUSTIVE = bool(os.environ.get("FUSION_EXPLORER_EXHAUSTIVE"))
ON_GPU = [case for case in SPLIT_CASES if ".cpu" in case and (EXHAUSTIVE or "long" not in case)]
RUNS = [(case, None) for case in SPLIT_CASES] + [(case, "gpu") for case in ON_GPU]


def kernels_by_op(fusion):
    held = {}
    for kernel in fusion.kernels:
        for op in kernel.body.ops:
            held.setdefault(op.name, set()).add(kernel)
    return held


class Case:
    def __init__(self, name, target):
        recorded = json.loads((DATA / "split" / f"{name}.json").read_text())
        self.model = load(DATA / "split" / f"{name}.ir.gz")
        self.target = target or recorded["target"]
        self._runs = {}
        self.fusion = self.run(recorded["flags"])[0]
        self.unlimited = self.fusion.settings.with_limit(-1).flags.text
        self.rng = random.Random(name)
        self.cut_edges = [
            (split.graph.ops[producer].name, op.name)
            for split in self.fusion.splits
            for op, producers in zip(split.graph.ops, split.graph.producers, strict=True)
            for producer in producers
            if not self.fuses(recorded["flags"], split.graph.ops[producer].name, op.name)
        ]

    def run(self, flags):
        if flags not in self._runs:
            fusion = fuse(self.model, Settings.for_model(self.model, self.target, None, flags))
            self._runs[flags] = fusion, kernels_by_op(fusion)
        return self._runs[flags]

    def fuses(self, flags, a, b):
        held = self.run(flags)[1]
        return not held.get(a, set()).isdisjoint(held.get(b, ()))

    def sample(self, pairs):
        is_large = any(len(split.graph.ops) > 1000 for split in self.fusion.splits)
        count = (40 if is_large else len(pairs)) if EXHAUSTIVE else 1 if is_large else 3
        return self.rng.sample(pairs, min(count, len(pairs)))

    def any_pairs(self):
        clusters = [split.graph.ops for split in self.fusion.splits if len(split.areas) > 1]
        return [tuple(op.name for op in self.rng.sample(ops, 2)) for ops in clusters for _ in range(5)]


@pytest.fixture(scope="module", params=RUNS, ids=lambda run: f"{run[0]}-as-{run[1] or 'recorded'}")
def case(request):
    return Case(*request.param)


def test_every_cut_edge_is_a_boundary_with_a_specific_reason(case):
    rows = boundaries(case.fusion)
    assert {(row.producer.name, op.name) for row in rows for op in row.readers} >= set(case.cut_edges)
    assert [row.bytes for row in rows] == sorted((row.bytes for row in rows), reverse=True)
    for row in rows:
        rule = row.reason.rule
        assert rule.code not in ("fused", "producer-count", "lacks-op")
        if isinstance(rule, NoPattern):  # the last resort, which is only true of heavy ops
            assert max(rule.producer, rule.consumer) > LIGHT


def test_boundaries_agree_with_why(case):
    rows = [row for row in boundaries(case.fusion) if row.reason.code != "recomputed"]
    for row in case.sample(rows):
        answer = why(case.fusion, row.producer.name, row.consumer.name)
        assert (answer.fused, answer.reason, answer.step) == (False, row.reason, row.step)


def test_the_limit_is_blamed_and_a_fix_offered_wherever_no_limit_fuses(case):
    own = case.fusion.settings.flags.text
    for pairs in (case.cut_edges, case.any_pairs()):
        mended = [pair for pair in pairs if case.fuses(case.unlimited, *pair) and not case.fuses(own, *pair)]
        for pair in case.sample(mended):
            answer = why(case.fusion, *pair)
            assert answer.reason.code == "size-limit"
            assert answer.fixes
            assert all(case.fuses(fix.flags, *pair) for fix in answer.fixes)


def test_every_fix_fuses_its_pair_and_states_its_effect(case):
    for pair in case.sample(case.cut_edges) + case.sample(case.any_pairs()):
        answer = why(case.fusion, *pair)
        assert answer.fused == case.fuses(case.fusion.settings.flags.text, *pair)
        assert answer.fused or bool(answer.fixes) != bool(answer.advice)
        for fix in answer.proposals:
            assert case.fuses(fix.flags, *pair)
            sizes = [len(kernel.body.ops) for kernel in case.run(fix.flags)[0].kernels]
            assert (fix.kernels_after, fix.largest_after) == (len(sizes), max(sizes))
