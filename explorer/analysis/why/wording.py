"""A splitter's refusal in the user's terms: ops and source lines in place of areas and classes."""

import re
from collections.abc import Callable, Sequence

from explorer.analysis.why.history import Distance, History, Miss
from explorer.analysis.why.layout import Layout
from explorer.analysis.why.reasons import Finding
from explorer.fusion.flags import LIMIT
from explorer.fusion.reason import Reason, counted, listed
from explorer.fusion.split import reasons as rules
from explorer.fusion.split.op_classes import BROADCAST, ELEMWISE, LIGHT, OPAQUE, REDUCE, OpClass
from explorer.fusion.split.size_limit import SizeCheck
from explorer.graph import Op
from explorer.graph.tensor import shape_text

_SHOWN_OF_A_PATH = 3
_BLAMED_OF_A_PATH = 30
_KINDS = {ELEMWISE: "plain elementwise", BROADCAST: "broadcasting", REDUCE: "reducing", OPAQUE: "opaque"}


def size_text(check: SizeCheck) -> str:
    return f"{check} (--{LIMIT})"


def class_text(layout: Layout, op: Op, lead: Op, op_class: OpClass, other: Op) -> str:
    """Why `op`, in a group whose class comes from `lead`, is too heavy to be fused with `other`."""
    name, other_name = layout.label(op), layout.label(other)
    if op_class is BROADCAST:
        return (
            f"{name} is part of work that broadcasts a tensor to a larger shape, and {other_name} "
            "can only be fused with work that keeps its shape"
        )
    subject = name if lead is op else f"{name} has joined {layout.cite(lead)}, which"
    if op_class is REDUCE:
        return f"{subject} is a reduction, and its kernel ends there: no pattern adds {other_name} to it"
    if op_class is OPAQUE:
        return (
            f"{subject} is opaque: the compiler does not treat {lead.type} as elementwise work or as a "
            f"reduction, and has no pattern that fuses it with {other_name}"
        )
    return f"{subject} is of class {op_class}, and no pattern fuses that with {other_name}"


class Teller:
    """Words the misses on one edge."""

    def __init__(self, layout: Layout, history: History, producer: Op, consumer: Op) -> None:
        self._layout, self._history = layout, history
        self._producer, self._consumer = producer, consumer

    def decisive(self, misses: Sequence[Miss]) -> Finding:
        """The closest miss. If that was a way round a difference in shape, the difference is told too."""
        closest, finding = misses[0], self.finding(misses[0])
        shape = next((miss for miss in misses[1:] if miss.distance is Distance.SHAPE), None)
        moved = self._history.split.steps[closest.step].area == closest.producer
        is_way_round = moved and closest.distance in (Distance.DETAIL, Distance.STAYED)
        if shape and is_way_round and shape.rule != closest.rule:
            way = f"so {self._layout.label(self._producer)} would have to move into the ops that read it"
            return finding._replace(text=f"{self.finding(shape).text}, {way}; but {finding.text}")
        return self._with_sequel(finding) if closest.distance is Distance.SHAPE else finding

    def _with_sequel(self, shape: Finding) -> Finding:
        """The producer got no chance to move into its readers, because something heavier took it first."""
        area = self._history.grouping.areas[self._layout.places[self._producer].number][0]
        if area.op_class <= LIGHT:
            return shape
        lead = self._history.split.graph.ops[area.ops[0]]
        sequel = (
            f"{self._layout.label(self._producer)} was taken into the kernel of {self._layout.cite(lead)}"
        )
        return shape._replace(text=f"{shape.text}, and {sequel}", blame=(*shape.blame, lead))

    def finding(self, miss: Miss) -> Finding:
        sentence = _Sentence(self._layout, self._history, miss, self._producer, self._consumer)
        text = sentence.about(miss.rule, miss.subject)
        blame = sentence.others or [self._producer, self._consumer]
        return Finding(miss.rule, text, tuple(dict.fromkeys(blame)), self._history.split.name, miss.step)


class _Sentence:
    def __init__(self, layout: Layout, history: History, miss: Miss, producer: Op, consumer: Op) -> None:
        self.others: list[Op] = []
        """The ops that the sentence blames, besides the two ends of the edge."""
        self._layout, self._history, self._miss = layout, history, miss
        self._step = history.split.steps[miss.step]
        self._ends = {miss.producer: producer, miss.consumer: consumer}
        self._producer, self._consumer = layout.label(producer), layout.label(consumer)

    def about(self, rule: Reason, area: int) -> str:
        if wording := _WORDINGS.get(type(rule)):
            return wording(self, rule, area)
        text = re.sub(r"\barea (\d+)", lambda found: self._name(int(found[1])), str(rule))
        subject = self._with_lead(area).rstrip(",")
        return f"the pattern that comes closest, {self._step.pattern}, stops at {subject}: {text}"

    def _lead(self, area: int) -> Op:
        return self._history.split.graph.ops[self._history.lead(area, self._miss.step)]

    def _name(self, area: int) -> str:
        if area in self._ends:
            return self._layout.label(self._ends[area])
        self.others.append(self._lead(area))
        return self._layout.cite(self.others[-1])

    def size(self, rule: SizeCheck, area: int) -> str:
        ends = f"{self._producer} and {self._consumer}"
        return f"with the ops already fused to {ends}, the kernel would be too big: {size_text(rule)}"

    def too_heavy(self, rule: rules.TooHeavy, area: int) -> str:
        lead = self._lead(area)
        other = self._ends[self._step.area]
        if rule.found > BROADCAST:
            self.others.append(lead)
        return class_text(self._layout, self._ends.get(area, lead), lead, rule.found, other)

    def circle(self, rule: rules.Circle, area: int) -> str:
        between = rule.path[1 : min(len(rule.path) - 1, 1 + _BLAMED_OF_A_PATH)]
        names = [self._name(each) for each in between[:_SHOWN_OF_A_PATH]]
        self.others += map(self._lead, between)
        rest = len(rule.path) - 2 - len(names)
        way = " → ".join(names) + (f" and {rest:,} more" if rest else "")
        return (
            f"data also flows from {self._name(rule.path[0])} to {self._name(rule.path[-1])} by way of "
            f"{way}, so a kernel with both would have to wait for its own result"
        )

    def bound(self, rule: rules.OverPatternBound, area: int) -> str:
        return (
            f"{self._name(area)} is in a group of {rule.size} ops, and the pattern {self._step.pattern} "
            f"moves at most {rule.bound}, whatever the size limit"
        )

    def broadcast(self, rule: Reason, area: int) -> str:
        given, made = (self._ends[end].output for end in (self._miss.producer, self._miss.consumer))
        if given.is_dynamic or made.is_dynamic:
            return f"unknown dimensions leave it open whether {self._producer}'s result is broadcast"
        if given.shape == made.shape:
            return f"a result on {self._producer}'s side is broadcast on {self._consumer}'s"
        shapes = f"{shape_text(given.shape)} to {shape_text(made.shape)}"
        return f"{self._consumer} broadcasts the result of {self._producer}, from {shapes}"

    def volume(self, rule: rules.VolumeDiffers, area: int) -> str:
        first, second = self._name(area), self._name(rule.other_area)
        if rule.volume is None or rule.other_volume is None:
            return f"unknown dimensions leave it open whether {first} and {second} have one shape"
        return (
            f"the kernel of {first} works on {counted(rule.volume, 'element')}, "
            f"and that of {second} on {rule.other_volume:,}"
        )

    def is_output(self, rule: Reason, area: int) -> str:
        return f"{self._name(area)} may not move, as a result of its group is needed outside the cluster"

    def into_reduce(self, rule: Reason, area: int) -> str:
        self.others.append(lead := self._lead(area))
        return (
            f"{self._producer} is part of work that broadcasts a tensor to a larger shape, and the reduction "
            f"{self._layout.cite(lead)} only takes in work that keeps its shape"
        )

    def sibling(self, rule: rules.SiblingRefused, area: int) -> str:
        sibling = self._name(rule.sibling)
        refusal = self._history.refusal(self._miss.step, rule.sibling)
        text = f"{self._producer} moves into all of its readers or none, and {sibling} cannot take it"
        return f"{text}: {self.about(refusal, rule.sibling)}" if refusal else text

    def outranked(self, rule: rules.Outranked, area: int) -> str:
        return f"{self._name(self._step.area)} can join one neighbour only, and {self._name(rule.winner)} won"

    def wrong_op(self, rule: rules.WrongOp, area: int) -> str:
        wanted = listed(list(rule.wanted), "or")
        return (
            f"{self._name(self._step.area)} is only fused with a group that is led by {wanted}, "
            f"and {self._name(area)}'s is led by {rule.found}"
        )

    def not_alone(self, rule: rules.NotAlone, area: int) -> str:
        return (
            f"{self._with_lead(area)} is already in a group of {rule.size} ops, "
            f"and the pattern {self._step.pattern} only works on an op that is still alone"
        )

    def wrong_class(self, rule: rules.WrongClass, area: int) -> str:
        wanted = listed([_KINDS.get(each, str(each)) for each in rule.wanted], "or")
        return (
            f"{self._name(self._step.area)} is only fused with {wanted} work, "
            f"and {self._with_lead(area)} is {_KINDS.get(rule.found, rule.found)} work"
        )

    def _with_lead(self, area: int) -> str:
        name, lead = self._name(area), self._lead(area)
        if self._ends.get(area, lead) is lead:
            return name
        self.others.append(lead)
        return f"{name}, with {self._layout.cite(lead)},"


_WORDINGS: dict[type[Reason], Callable[..., str]] = {
    SizeCheck: _Sentence.size,
    rules.TooHeavy: _Sentence.too_heavy,
    rules.Circle: _Sentence.circle,
    rules.OverPatternBound: _Sentence.bound,
    rules.BroadcastEdge: _Sentence.broadcast,
    rules.VolumeDiffers: _Sentence.volume,
    rules.IsOutput: _Sentence.is_output,
    rules.BroadcastIntoReduce: _Sentence.into_reduce,
    rules.SiblingRefused: _Sentence.sibling,
    rules.Outranked: _Sentence.outranked,
    rules.WrongOp: _Sentence.wrong_op,
    rules.NotAlone: _Sentence.not_alone,
    rules.WrongClass: _Sentence.wrong_class,
}
"""Any other rule speaks for itself, with its areas named by their ops."""
