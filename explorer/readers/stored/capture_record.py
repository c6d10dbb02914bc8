"""The small file in which a capture notes what the dump does not say."""

from __future__ import annotations

import json
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import msgspec

from explorer.fusion.targets import TARGETS
from explorer.graph import InputError, Model
from explorer.readers.text import read_json

RECORD_NAME = "capture.json"
NOTE_BREAK = "\n\n"
"""It stands between the notes of a record."""
_FORMAT = 1


@dataclass(frozen=True)
class CaptureRecord:
    script: str | None = None
    mindspore: str | None = None
    target: str | None = None
    flags: str | None = None
    note: str | None = None
    """What a user should know, such as that the script ended early."""
    stand_ins: bool = False
    """The device was not there, so nothing was computed."""
    uses_compile_cache: bool = False
    """The job switches MindSpore's compile cache on. The capture kept it off."""
    compile_failure: str | None = None
    rank: int | None = None
    rank_size: int | None = None

    def applied_to(self, model: Model) -> Model:
        notes = self.note.split(NOTE_BREAK) if self.note else []
        return replace(
            model,
            name=Path(self.script).stem if self.script else model.name,
            target=model.target or self.target,
            flags=self.flags if model.flags is None else model.flags,
            notes=(*model.notes, *notes),
            uses_compile_cache=model.uses_compile_cache or self.uses_compile_cache,
            is_from_stand_ins=self.stand_ins,
            compile_failure=self.compile_failure or model.compile_failure,
        )

    def write(self, folder: Path) -> None:
        content = {"format": _FORMAT, "captured_with": "fusion-explorer", **asdict(self)}
        (folder / RECORD_NAME).write_text(json.dumps(content, indent=2) + "\n", encoding="utf-8")

    @classmethod
    def read(cls, file: Path) -> CaptureRecord:
        content = read_json(file)
        if content.get("format") != _FORMAT:
            raise InputError(f"the capture record's format is not {_FORMAT}; a newer version wrote it", file)
        try:
            record = msgspec.convert(content, cls)
        except msgspec.ValidationError as error:
            raise InputError(f"the capture record is not valid: {error}", file) from None
        if record.target not in (None, *TARGETS):
            raise InputError("the capture record's 'target' is not valid", file)
        return record
