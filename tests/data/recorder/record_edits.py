"""Makes `edits.tar.xz`: captures of `edited_net.py` before and after small edits, each in its own checkout.

python tests/data/recorder/record_edits.py PYTHON_WITH_MINDSPORE
"""

import re
import sys
import tarfile
from pathlib import Path
from tempfile import TemporaryDirectory

import explorer as fx

HERE = Path(__file__).parent
SCRIPT = (HERE / "edited_net.py").read_text()
LINE = "        h = h * ops.exp(-h)\n"
VERSIONS = {
    "base": SCRIPT,
    "again": SCRIPT,
    "blank-lines": SCRIPT.replace("class Block", "\n\n\nclass Block"),
    "with-mul": SCRIPT.replace(LINE, "        h = h * x\n" + LINE),
    "with-sin": SCRIPT.replace(LINE, "        h = ops.sin(h)\n" + LINE),
}


def record(name, text, scratch, python):
    script = scratch / name / "net.py"
    script.parent.mkdir()
    script.write_text(text)
    out = scratch / "edits" / name
    fx.capture(script, python=python, out=out)
    for file in list(filter(Path.is_file, out.rglob("*"))):
        if file.suffix not in (".ir", ".json", ".log"):
            file.unlink()
            continue
        relative = file.read_text().replace(f"{scratch}/", "").replace(python, "python")
        file.write_text(re.sub(r"/[\w./-]+/(?=site-packages/)", "", relative))


if __name__ == "__main__":
    with TemporaryDirectory() as folder:
        for name, text in VERSIONS.items():
            record(name, text, Path(folder), sys.argv[1])
        with tarfile.open(HERE.parent / "edits.tar.xz", "w:xz") as archive:
            archive.add(Path(folder, "edits"), "edits")
