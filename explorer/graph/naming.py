"""The one way to name an op: which ops fit what a user has typed, and in which order to look."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from functools import cache, partial
from typing import Literal, NamedTuple, TypeVar

from explorer.graph.errors import ExplorerError, unknown_name
from explorer.graph.graph import Op

_Choice = TypeVar("_Choice")
_SHOWN = 6
_SHOWN_CHARACTERS = 300
_EXPANSION = re.compile(r"\b[Ee]xpand[_/]")
"""The word that MindSpore adds to the scope of an expanded op's parts. `exp` must not match it."""
_PYTHON = re.compile(r"^(?:(?:mindspore|ms|nn|ops|mint|functional|Tensor|self|P|F)\.)+|\(\)$")
_VARIANT = re.compile(r"^(?:Reduce|Real|Inplace|Batch(?=MatMul))|(?:Ext|View|V\d)+$")
"""The parts of an op type that users do not type: `mean` finds MeanExt and ReduceMean."""


class Rule(NamedTuple):
    kind: Literal["name", "type", "cell"]
    fits: Callable[[Op], object]
    """Gives a true value if the op fits the name. A rule for Cells gives the Cell's scope."""
    is_tentative: bool = False
    """The rule is used only if it finds exactly one choice."""


def choices(name: str, choose: Callable[[Rule], list[_Choice]]) -> list[_Choice]:
    """Tries the rules for a typed name in turn, and returns the first thing that `choose` finds."""
    for rule in _rules(typed_name(name)):
        if (found := choose(rule)) and (len(found) == 1 or not rule.is_tentative):
            return found
    return []


def op_named(ops: Collection[Op], name: str) -> Op:
    found = choices(name, lambda rule: [op for op in ops if rule.fits(op)])
    if not found:
        raise unknown_name("op", name, (op.short_name for op in ops))
    if len(found) > 1:
        raise ambiguous(name, found, lambda op: op.name)
    return found[0]


def typed_name(name: object) -> str:
    if not isinstance(name, str) or not name.strip():
        raise ExplorerError(f"Name an op by its type, its name or a part of it, not {name!r}.")
    return name.strip()


def ambiguous(
    name: str, found: Sequence[_Choice], show: Callable[[_Choice], str], noun: str = "op"
) -> ExplorerError:
    texts = list(map(show, found[:_SHOWN]))
    while len(texts) > 2 and sum(map(len, texts)) > _SHOWN_CHARACTERS:
        texts.pop()
    more = f" and {len(found) - len(texts):,} more" if len(found) > len(texts) else ""
    return ExplorerError(f"{name!r} fits {len(found):,} {noun}s: {', '.join(texts)}{more}. Name one of them.")


def written_type(op: Op) -> str:
    """Returns the op's type as the user wrote it: for a part of an expanded op, that op's type."""
    return str(op.node_attrs.get("expand_from", op.type))


def type_family(op_type: str) -> str:
    """The name that the variants of an op share: `MatMul` for MatMulExt and BatchMatMul, `Mul` for Muls."""
    return "Mul" if op_type == "Muls" else _VARIANT.sub("", op_type)


def _rules(name: str) -> Iterator[Rule]:
    yield Rule("name", lambda op: op.name == name)
    yield Rule("name", lambda op: op.name.endswith(f"/{name}"))
    bare = _PYTHON.sub("", name) or name
    wanted, lower = _plain(bare), name.lower()
    is_type = cache(lambda op_type: _plain(op_type) == wanted)
    is_variant = cache(lambda op_type: _plain(_VARIANT.sub("", op_type)) == wanted)
    cell_in = cache(lambda scope: _cell_in(scope, bare))
    as_typed = re.compile(rf"\b{re.escape(name)}\b")
    as_words = re.compile(rf"(?<![^\W_]){re.escape(bare)}(?![^\W_])", re.IGNORECASE)
    text = partial(_EXPANSION.sub, "") if lower in "expan" else str
    parts = [lambda op: name in text(op.name), lambda op: lower in text(op.name).lower()]
    yield Rule("name", lambda op: as_typed.search(op.name), is_tentative=True)
    yield Rule("type", lambda op: is_type(written_type(op)))
    yield Rule("name", lambda op: is_type(op.type))
    yield Rule("type", lambda op: is_variant(written_type(op)))
    yield from (Rule("name", fits, is_tentative=True) for fits in parts)
    yield Rule("cell", lambda op: cell_in(op.name.rpartition("/")[0]))
    yield Rule("name", lambda op: as_words.search(op.name))
    yield from (Rule("name", fits) for fits in parts)


def _plain(word: str) -> str:
    return word.lower().replace("_", "")


def _cell_in(scope: str, name: str) -> str | None:
    """Finds a Cell in a scope by its attribute, its class, or a path such as `layers[0].norm`."""
    path = [_plain(word) for word in re.split(r"[./\[\]]+", name) if word]
    cells = scope.split("/")
    spellings = [
        {_plain(word) for word in (cell, *cell.split("-"))} if "-" in cell else set() for cell in cells
    ]
    for end in range(len(path), len(cells) + 1) if path else ():
        if all(word in known for word, known in zip(path, spellings[end - len(path) :], strict=False)):
            return "/".join(cells[:end])
    return None


def labeller(ops: Iterable[Op]) -> Callable[[Op], str]:
    """Returns a function that gives the shortest ending of an op's name that is unique among `ops`."""
    ending = shortest_ending(op.name for op in ops)
    return lambda op: ending(op.name)


def shortest_ending(names: Iterable[str]) -> Callable[[str], str]:
    paths = (name.split("/") for name in names)
    counts = Counter("/".join(parts[start:]) for parts in paths for start in range(len(parts)))

    def shorten(name: str) -> str:
        parts = name.split("/")
        endings = ("/".join(parts[-count:]) for count in range(1, len(parts)))
        return next((ending for ending in endings if counts[ending] == 1), name)

    return shorten
