"""The small file in which a capture notes what the dump does not say."""

from __future__ import annotations

import json
from dataclasses import asdict, dataclass, fields, replace
from pathlib import Path

from explorer.fusion.targets import TARGETS
from explorer.graph import InputError, Model
from explorer.readers.text import read_json

RECORD_NAME = "capture.json"
_FORMAT = 1


@dataclass(frozen=True)
class CaptureRecord:
    script: str | None
    mindspore: str | None
    target: str | None
    flags: str | None
    note: str | None
    """What a user should know, such as that the script ended early."""
    stand_ins: bool = False
    """The device was not there, so nothing was computed."""

    def applied_to(self, model: Model) -> Model:
        notes = [self.note] if self.note else []
        return replace(
            model,
            name=Path(self.script).stem if self.script else model.name,
            target=model.target or self.target,
            flags=self.flags if model.flags is None else model.flags,
            notes=(*model.notes, *notes),
        )

    def write(self, folder: Path) -> None:
        content = {"format": _FORMAT, "captured_with": "fusion-explorer", **asdict(self)}
        (folder / RECORD_NAME).write_text(json.dumps(content, indent=2) + "\n", encoding="utf-8")

    @classmethod
    def read(cls, file: Path) -> CaptureRecord:
        content = read_json(file)
        if content.get("format") != _FORMAT:
            raise InputError(f"the capture record's format is not {_FORMAT}; a newer version wrote it", file)
        values = {field.name: content.get(field.name) for field in fields(cls) if field.name != "stand_ins"}
        for name, value in values.items():
            if not isinstance(value, str | None) or (name == "target" and value not in (None, *TARGETS)):
                raise InputError(f"the capture record's {name!r} is not valid", file)
        return cls(**values, stand_ins=content.get("stand_ins") is True)
