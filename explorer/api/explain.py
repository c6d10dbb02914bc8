"""`fx.explain`."""

from __future__ import annotations

from typing import TYPE_CHECKING

from explorer.analysis.explain import Story, stories, story
from explorer.analysis.tables import data_frame

if TYPE_CHECKING:
    import pandas as pd


def explain(code: str | None = None) -> Story | pd.DataFrame:
    """Tells what a message's code, such as `size-limit`, means. Without a code, returns a table of all."""
    if code is not None:
        return story(code)
    return data_frame((each.to_json() for each in stories().values()), ("code", "topic", "title"))
