"""Hints for a learner whose answer is wrong. Each points to the mistake that they probably made."""

from collections import Counter
from collections.abc import Collection
from copy import copy

from explorer.analysis.narration import Account
from explorer.analysis.why import Answer, boundaries, why
from explorer.fusion.flags import LIMIT
from explorer.fusion.pipeline import Fusion, fuse
from explorer.fusion.reason import counted, listed
from explorer.fusion.split.size_limit import SizeCheck
from explorer.fusion.split.trace import Merge, Split
from explorer.graph.data import table
from explorer.graph.errors import nearest
from explorer.graph.graph import PLUMBING

_ANY = "Go through the patterns in order, and ask of each what it needs."


def towards(code: str) -> str:
    return str(table("api/hints")["towards"].get(code, _ANY))


def for_count(fusion: Fusion, guess: int) -> str:
    """Returns a hint for a wrong count of kernels, which is often the answer to another question."""
    count, limit = len(fusion.kernels), fusion.settings[LIMIT]
    ops = sum(op.type not in PLUMBING for graph in fusion.final_graphs for op in graph.leaves())
    plain = [
        op for graph in fusion.final_graphs for op in graph.ops if not op.body and op.type not in PLUMBING
    ]
    if any(split.trims for split in fusion.splits):
        if guess < count:
            return f"No kernel may hold more than the limit of {counted(limit, 'op')}. Where does each op go?"
        return f"An area goes on growing until the next merge would pass the limit of {counted(limit, 'op')}."
    if guess < count:
        parallel = fusion.parallel()
        if parallel.packed and guess == len(parallel.left_out) + len(parallel.packed):
            return (
                "You may be counting launches. Count the kernels as the splitter leaves them, before packing."
            )
        return _missed_cut(fusion, is_near=guess == count - 1)
    if plain and guess == count + len(plain):
        return f"{plain[0].short_name} runs as a plain operator, and those are not counted."
    if guess > ops:
        return f"The graph has only {counted(ops, 'op')}, and a kernel needs at least one. Inputs are no ops."
    return ("That is a kernel for each op, but some can share. " if guess == ops else "") + _missed_merge(
        fusion
    )


def for_distinct_count(fusion: Fusion, guess: int, count: int) -> str:
    if guess > len(fusion.kernels):
        return f"There are only {counted(len(fusion.kernels), 'kernel')} in all, repeats included."
    if guess > count:
        return "Some of them are the same program. Does it matter what an input is called?"
    return "Kernels with the same ops can still differ. Compare their shapes, and their constants."


def for_too_many_kernels(fusion: Fusion) -> str:
    if any(split.trims for split in fusion.splits):
        return "The size limit makes some of the cuts."
    return _missed_cut(fusion, is_near=True)


def for_pair(fusion: Fusion, answer: Answer, a: str, b: str) -> str:
    if answer.fused and answer.step is not None:
        split = next(each for each in fusion.splits if each.name == answer.cluster)
        return _purpose(fusion, split, split.step_index(answer.step))
    if _fuses_if_run_earlier(fusion, a, b):
        return (
            "Your rule is sound, but the patterns run in order, and yours comes late. "
            f"Which area has an earlier pattern put {a} or {b} into by then, and of what class is it?"
        )
    return towards(answer.reason.code)


def for_code(fusion: Fusion, guess: str) -> str:
    """Returns a hint for a wrongly guessed reason code. It is empty if we cannot tell the mistake."""
    hints = table("api/hints")
    if guess in hints["away_from"]:
        return str(hints["away_from"][guess]).format(limit=fusion.settings[LIMIT])
    close = [] if guess in hints["towards"] else nearest(guess, [*hints["towards"], "fused"], 1)
    return f"No reason has the code {guess!r}; did you mean {close[0]!r}?" if close else ""


def for_extra_area(split: Split, index: int, account: Account, guess: Collection[int], area: int) -> str:
    step = split.steps[index]
    if area == step.area:
        return f"Area {area} is the one that is visited. List only the neighbours that join it."
    if step.refusal:
        return towards(step.refusal.code)
    for outcome in account.outcomes:
        if outcome.area == area and outcome.status == "trimmed" and step.size:
            return _trimmed(step.size, guess, area)
        if outcome.area == area:
            return f"Look again at area {area} ({outcome.label}). {towards(outcome.code)}"
    names = [str(each) for each in sorted({outcome.area for outcome in account.outcomes})]
    return f"Area {area} is not a candidate here." + (f" Choose among {listed(names)}." if names else "")


def for_missing_area(fusion: Fusion, split: Split, index: int) -> str:
    if split.steps[index].is_trim:
        return "The limit does not throw out the whole list. It keeps candidates for as long as they fit."
    return _purpose(fusion, split, index)


def _trimmed(size: SizeCheck, guess: Collection[int], area: int) -> str:
    sizes = [size.held, *(offer.size for offer in (*size.kept, *size.dropped) if offer.area in guess)]
    if sum(sizes) > size.budget:
        terms = " + ".join(map(str, sizes))
        return f"That would make {terms} = {sum(sizes)} ops, and the limit is {size.budget}."
    return f"Area {area} would fit, but the splitter does not look for the best fit. Which does it try first?"


def _purpose(fusion: Fusion, split: Split, index: int) -> str:
    name = split.steps[index].pattern
    if any(pattern.name == name for pattern in fusion.custom):
        return f"Your pattern {name} gets all that its functions accept, short of a circle or the limit."
    return f"Recall the pattern {name}. {next(each.summary for each in split.patterns if each.name == name)}"


def _fuses_if_run_earlier(fusion: Fusion, a: str, b: str) -> bool:
    """Tries whether the learner's pattern would join the ops if it ran before a built-in one."""
    own = {pattern.name for pattern in fusion.custom}
    merging = {step.pattern for split in fusion.splits for step in split.steps if step.changes} - own
    for name in merging if own else ():
        moved = [copy(pattern) for pattern in fusion.custom]
        for pattern in moved:
            pattern.before = name
        if why(fuse(fusion.model, fusion.settings, moved), a, b).fused:
            return True
    return False


def _missed_cut(fusion: Fusion, *, is_near: bool) -> str:
    """Hints at a missed boundary: the rarest kind if the guess was near, else the commonest."""
    cuts = boundaries(fusion)
    if not cuts:
        return "Only ops that feed one another can share a kernel."
    counts = Counter(cut.reason.code for cut in cuts)
    cut = (min if is_near else max)(cuts, key=lambda each: counts[each.reason.code])
    return f"Look at {cut.producer.short_name} → {cut.consumer.short_name}. {towards(cut.reason.code)}"


def _missed_merge(fusion: Fusion) -> str:
    """Hints at the last merge, which is the least obvious, as early patterns take the easy ones."""
    for split in sorted(fusion.splits, key=lambda each: -len(each.graph.ops)):
        merges = [(n, c) for n, step in enumerate(split.steps) for c in step.changes if isinstance(c, Merge)]
        for index, merge in reversed(merges):
            areas, ops = split.before(index).areas, split.graph.ops
            sides = set(areas[merge.area].ops), set(areas[merge.absorbed].ops)
            edges = [
                (n, user) for x, y in (sides, sides[::-1]) for n in x for user in y & {*split.graph.users[n]}
            ]
            for producer, user in sorted(edges)[:1]:
                question = "Is there any need to store the tensor between them?"
                if merge.op_class.name == "REDUCE" and ops[user].type.startswith("Reduce"):
                    question = "Could the reduction do the work before it, as it reads each element?"
                return f"Look at {ops[producer].short_name} → {ops[user].short_name}. {question}"
    return "An op that computes nothing, such as a Reshape, makes no kernel."
