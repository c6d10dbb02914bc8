"""An answer, and how it shows itself as text, HTML and JSON."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from html import escape
from typing import Any

from explorer.analysis.causes.reasons import Cause
from explorer.analysis.export import JSON_FORMAT
from explorer.analysis.why.contents import Contents
from explorer.analysis.why.remedy import Fix, Obstacle, Remedy
from explorer.graph import Op

_LONGEST_NAME = 80
_MUTED = "opacity:.75"
_BOX = "max-width:60em;padding:.1em .9em;border-left:3px solid rgba(128,128,128,.6);line-height:1.5"


@dataclass(frozen=True, eq=False)
class Located:
    """What has a reason, and so the cluster and the step that gave it."""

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
    headline: str
    attempts: tuple[Attempt, ...]
    notes: tuple[str, ...] = ()
    apart: bool = False
    """The fixes part the ops."""
    contents: Contents | None = None
    """Of the kernel that was asked about, or that is to be parted."""
    _search: Callable[[], Remedy] = field(default=Remedy)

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

    @property
    def fixes(self) -> tuple[Fix, ...]:
        """Those that do no harm first, then the fewest flags. They are searched for on first use."""
        return self._remedy.fixes

    @property
    def advice(self) -> str | None:
        """Why no fix is offered, where the ops are not fused."""
        return self._remedy.advice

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

    def with_fixes(self, fixes: Iterable[Fix]) -> Answer:
        remedy = self._remedy._replace(fixes=tuple(fixes))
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
            "advice": self.advice,
            "obstacle": self.obstacle
            and {"flags": self.obstacle.flags, **_reason_json(self.obstacle.reason)},
        }

    def __str__(self) -> str:
        return "\n".join(self._lines())

    __repr__ = __str__

    def _lines(self) -> Iterator[str]:
        yield self.headline
        yield from self._remarks()
        if self.contents:
            yield ""
            yield from self.contents.lines()
        if self.advice:
            yield f"\n{self.advice}"
        for fix in self.fixes:
            yield f'\n{self._fix_title}: "{fix.flags}"\n  {fix.effect}'
            yield from (f"  Warning: {warning}" for warning in fix.warnings)
            if verdict := fix.verdict(self.apart):
                yield f"  {verdict}"
        if self.attempts:
            yield f"\n{self.attempts_title}:"
            yield from (f"  {_attempt_label(each)}: {each.reason.text}" for each in self.attempts)

    def _remarks(self) -> list[str]:
        return [*([f"{self.where}."] if self.where else []), *self.notes]

    @property
    def attempts_title(self) -> str:
        return (
            "Its borders"
            if self.contents and not self.apart
            else "Not fused with"
            if self.fused
            else "Other attempts"
        )

    @property
    def _fix_title(self) -> str:
        return "To part them" if self.apart else "Fix"

    def _repr_html_(self) -> str:
        """It inherits the page's colours, and so suits any theme."""
        parts = [f"<p><b>{escape(self.headline)}</b></p>"]
        parts += [f'<p style="{_MUTED}">{escape(remark)}</p>' for remark in self._remarks()]
        parts += [f"<pre>{escape(chr(10).join(self.contents.lines()))}</pre>"] if self.contents else []
        parts += [f"<p>{escape(self.advice)}</p>"] if self.advice else []
        parts += [_fix_html(self._fix_title, fix, fix.verdict(self.apart)) for fix in self.fixes]
        if self.attempts:
            items = "".join(
                f"<li><i>{escape(_attempt_label(each))}</i>: {escape(each.reason.text)}</li>"
                for each in self.attempts
            )
            title = f"{self.attempts_title} ({len(self.attempts)})"
            parts.append(f"<details><summary>{title}</summary><ul>{items}</ul></details>")
        return f'<div class="tex2jax_ignore mathjax_ignore" style="{_BOX}">{"".join(parts)}</div>'


def _reason_json(reason: Cause) -> dict[str, str]:
    return {"code": reason.code, "text": reason.text}


def _attempt_label(attempt: Attempt) -> str:
    return attempt.title if attempt.step is None else f"{attempt.title}, step {attempt.step:,}"


def _fix_html(title: str, fix: Fix, verdict: str | None) -> str:
    flags = f'<code style="user-select:all">{escape(fix.flags)}</code>' if fix.flags else "no flags at all"
    warnings = "".join(f"<br>⚠ {escape(warning)}" for warning in fix.warnings)
    warnings += f"<br><b>{escape(verdict)}</b>" if verdict else ""
    return f'<p>{title}: {flags}<br><span style="{_MUTED}">{escape(fix.effect)}</span>{warnings}</p>'
