"""An answer, and how it shows itself as text, HTML and JSON."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from html import escape
from typing import Any

from explorer.analysis.causes.reasons import Cause
from explorer.analysis.export import JSON_FORMAT
from explorer.analysis.rewrites import Offer
from explorer.analysis.search.paste import ADD_CONFIRM
from explorer.analysis.search.proposal import Obstacle, Proposal, Remedy
from explorer.analysis.why.contents import Contents
from explorer.graph import Op
from explorer.graph.message import Help, Message

_LONGEST_NAME = 80
_NOT_CONFIRMED = "Not confirmed"


@dataclass(frozen=True, eq=False)
class Located:
    """A value with a reason. The reason knows the cluster and the step at which it was given."""

    reason: Cause

    @property
    def cluster(self) -> str | None:
        return self.reason.cluster

    @property
    def step(self) -> int | None:
        return self.reason.step


@dataclass(frozen=True)
class Attempt(Located):
    """One more refusal that bears on the question."""

    title: str
    """The pattern that refused, or the edge that was cut."""


@dataclass(frozen=True, eq=False, repr=False)
class Answer(Located):
    """Whether ops are in one kernel, why, and which flags would change that."""

    subjects: tuple[Op, ...]
    fused: bool
    verdict: str
    """Such as "A and B are not fused"."""
    explanation: tuple[str, ...]
    """Why that is so, as sentences without their full stops."""
    attempts: tuple[Attempt, ...]
    notes: tuple[str, ...] = ()
    apart: bool = False
    """The fixes part the ops."""
    contents: Contents | None = None
    """The contents of the kernel that was asked about, or that is to be parted."""
    _search: Callable[[], Remedy] = field(default=Remedy)
    _find_rewrites: Callable[[], list[Offer]] = field(default=list)

    @property
    def headline(self) -> str:
        """The verdict and its explanation as one paragraph."""
        return f"{self.verdict}: {'. '.join(self.explanation)}."

    @property
    def ops(self) -> tuple[str, ...]:
        """The full names of the op or the two ops that the answer is about."""
        return tuple(op.name for op in self.subjects)

    @property
    def blame(self) -> tuple[str, ...]:
        """The full names of the ops that the reason turns on."""
        return tuple(op.name for op in self.reason.blame)

    @cached_property
    def _remedy(self) -> Remedy:
        return self._search()

    @cached_property
    def rewrites(self) -> list[Offer]:
        """Changes to the code at these ops that save launches or bytes. They are tried on first use."""
        return self._find_rewrites()

    @property
    def proposals(self) -> tuple[Proposal, ...]:
        """All flags that were seen to do what was asked, the best first. The search runs on first use."""
        return self._remedy.proposals

    @property
    def fixes(self) -> tuple[Proposal, ...]:
        """The proposals that the back end is known to build. Its `pays` says whether one saves anything."""
        return tuple(each for each in self.proposals if each.is_buildable)

    @property
    def advice(self) -> str | None:
        """Why no fix is offered, where one was asked for."""
        if self.fixes or not self.proposals:
            return self._remedy.advice
        return "There is no fix that is known to work."

    @property
    def obstacle(self) -> Obstacle | None:
        """Where flags can admit the ops and yet none fuses them: those flags, and the next reason."""
        return self._remedy.obstacle

    @property
    def where(self) -> str | None:
        if self.cluster is None:
            return None
        name, half = self.cluster, _LONGEST_NAME // 2
        name = name if len(name) <= _LONGEST_NAME else f"{name[:half]}…{name[-half:]}"
        return f"In cluster {name}" if self.step is None else f"At step {self.step:,} of cluster {name}"

    def with_proposals(self, proposals: Iterable[Proposal]) -> Answer:
        remedy = self._remedy._replace(proposals=tuple(proposals))
        return replace(self, _search=lambda: remedy)

    def to_json(self) -> dict[str, Any]:
        return {
            "format": JSON_FORMAT,
            "ops": list(self.ops),
            "fused": self.fused,
            "reason": _reason_json(self.reason),
            "headline": self.headline,
            "cluster": self.cluster,
            "step": self.step,
            "blame": list(self.blame),
            "attempts": [
                {
                    "title": each.title,
                    **_reason_json(each.reason),
                    "cluster": each.cluster,
                    "step": each.step,
                }
                for each in self.attempts
            ],
            "notes": list(self.notes),
            "apart": self.apart,
            "kernel": self.contents and asdict(self.contents),
            "fixes": [fix.to_json() for fix in self.fixes],
            "not_offered": [each.to_json() for each in self.proposals if not each.is_buildable],
            "rewrites": [each.to_json() for each in self.rewrites],
            "message": self.message.to_json(),
            "advice": self.advice,
            "obstacle": self.obstacle
            and {"flags": self.obstacle.flags, **_reason_json(self.obstacle.reason)},
        }

    @property
    def finding(self) -> Message:
        """The message without its help, which needs no search for fixes."""
        sources = tuple(dict.fromkeys(op.source for op in self.subjects if op.source))
        notes = (*self.explanation, *([self.where] if self.where else []), *self.notes)
        kind = "fused" if self.fused else "not fused"
        return Message(kind, self.reason.code, self.verdict, sources, notes)

    @property
    def message(self) -> Message:
        advice = [Help(self.advice)] if self.advice else []
        flags = map(self.help_for, self.distinct_proposals)
        return replace(self.finding, help=(*advice, *flags, *(each.help for each in self.rewrites)))

    @property
    def distinct_proposals(self) -> list[Proposal]:
        """The proposals to show. Of those that fail for the same reason, the first is enough."""
        firsts: dict[str, Proposal] = {}
        for each in self.proposals:
            firsts.setdefault(each.objection or each.flags, each)
        return list(firsts.values())

    def help_for(self, proposal: Proposal) -> Help:
        """Only a proposal that pays is called a fix, and only one that builds gets a line to paste."""
        deed = "part them" if self.apart else "fuse them" if len(self.subjects) > 1 else "fuse it"
        real, way = _compilers_verdict(proposal, self.apart), f"could {proposal.words} to {deed}"
        if proposal.known_to_fail:
            return Help(f"You {way}, but {proposal.objection}.")
        if proposal.objection:
            trial = f"To have the compiler try it, add {ADD_CONFIRM}."
            return Help(f"You {way}, but {proposal.objection}. {real or trial}")
        if self.apart:
            lead = f"To part them, {proposal.words}"
        elif real and real.startswith(_NOT_CONFIRMED):
            lead = f"We predicted that you {way}"
        elif proposal.pays:
            lead = f"The fix is to {proposal.words}"
        elif proposal.worse or proposal.after == proposal.before:
            lead = f"You {way}, but that is not likely to pay"
        else:
            lead = f"You {way}, but only a timing can tell whether that pays"
        text = " ".join([f"{lead}: {proposal.effect}.", *proposal.remarks, *([real] if real else [])])
        return Help(text, proposal.line)

    def details(self) -> Iterator[str]:
        """Yields the lines that follow the message in a terminal."""
        if self.contents:
            yield from ("", *self.contents.lines())
        if self.attempts:
            yield f"\n{self.attempts_title}:"
            yield from (f"  {_attempt_label(each)}: {each.reason.text}" for each in self.attempts)

    def __str__(self) -> str:
        return "\n".join([str(self.message), *self.details()])

    __repr__ = __str__

    @property
    def attempts_title(self) -> str:
        return (
            "Its borders"
            if self.contents and not self.apart
            else "Not fused with"
            if self.fused
            else "Other attempts"
        )

    def _repr_html_(self) -> str:
        parts = [self.message._repr_html_()]
        parts += [f"<pre>{escape(chr(10).join(self.contents.lines()))}</pre>"] if self.contents else []
        if self.attempts:
            items = "".join(
                f"<li><i>{escape(_attempt_label(each))}</i>: {escape(each.reason.text)}</li>"
                for each in self.attempts
            )
            title = f"{self.attempts_title} ({len(self.attempts)})"
            parts.append(f"<details><summary>{title}</summary><ul>{items}</ul></details>")
        return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'


def _reason_json(reason: Cause) -> dict[str, str]:
    return {"code": reason.code, "text": reason.text}


def _attempt_label(attempt: Attempt) -> str:
    return attempt.title if attempt.step is None else f"{attempt.title}, step {attempt.step:,}"


def _compilers_verdict(proposal: Proposal, apart: bool) -> str | None:
    if (real := proposal.confirmed) is None:
        return None
    deed = "generated the op" if len(proposal.subjects) == 1 else "parted them" if apart else "fused them"
    held = real.fused is not None and real.fused != apart
    did = deed if held else "gave no answer" if real.fused is None else f"has not {deed}"
    builds = {
        True: "the result builds",
        False: "the result does not build",
        None: "whether that builds is not known",
    }
    count = (
        "" if real.launches in (None, proposal.after.launches) else f" It made {real.launches:,} launches."
    )
    title = "Confirmed" if held and real.builds is not False else _NOT_CONFIRMED
    failure = f" {real.failure[0].upper()}{real.failure[1:]}" if real.failure else ""
    return f"{title}: the real compiler {did}; {builds[real.builds]}.{count}{failure}"
