"""Files that arrive from the browser, a piece at a time, since a websocket message is limited in size."""

import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

from explorer.graph import ExplorerError


class Uploads:
    """A private folder that holds one upload until it has been read."""

    def __init__(self) -> None:
        self._scratch = TemporaryDirectory(prefix="fusion-explorer-")
        self.folder = Path(self._scratch.name) / "upload"

    def clear(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)

    def append(self, name: str, piece: bytes | memoryview) -> None:
        """`name` is relative to the upload, and may hold folders."""
        path = (self.folder / name).resolve()
        if self.folder.resolve() not in path.parents:
            raise ExplorerError(f"Cannot upload {name!r}: it is not a plain file name.")
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            with path.open("ab") as file:
                file.write(piece)
        except OSError as error:
            raise ExplorerError(f"Cannot store {name!r}: {error.strerror}.") from error

    def entries(self) -> list[Path]:
        return sorted(self.folder.glob("*"))

    def as_user_knows(self, message: str) -> str:
        """The message without the private folder's path."""
        return message.replace(f"{self.folder}/", "").replace(f"{self.folder}\\", "")
