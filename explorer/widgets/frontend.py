"""The page's script and stylesheet, as single texts for the widget and the report."""

import json
import re
from functools import cache
from graphlib import TopologicalSorter
from pathlib import Path

_PAGE = Path(__file__).with_name("page")
_IMPORT = re.compile(r'from "\./([\w-]+\.js)"')


@cache
def script(entry: str) -> str:
    """Packs all JavaScript files into one module, whose default export is that of the file `entry`.

    Each file travels as text, and loader.js turns it back into a module in the browser.
    """
    sources = {path.name: path.read_text(encoding="utf-8") for path in sorted(_PAGE.glob("*.js"))}
    order = TopologicalSorter({name: _IMPORT.findall(text) for name, text in sources.items()}).static_order()
    modules = json.dumps([(name, sources[name]) for name in order if name != "loader.js"])
    safe_in_html = modules.replace("<", "\\u003c")
    return f"const MODULES = {safe_in_html};\nconst ENTRY = {json.dumps(entry)};\n{sources['loader.js']}"


@cache
def stylesheet() -> str:
    return "\n".join(path.read_text(encoding="utf-8") for path in sorted(_PAGE.glob("*.css")))
