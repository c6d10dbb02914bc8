"""Makes `edits.tar.xz` or `rewrites.tar.xz`, which hold several captures each.

python tests/data/recorder/record_captures.py edits|rewrites PYTHON_WITH_MINDSPORE
"""

import re
import sys
import tarfile
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

import explorer as fx

HERE = Path(__file__).parent


def edits():
    """Yields the name, script, arguments and device of `edited_net.py` before and after small edits."""
    script, line = (HERE / "edited_net.py").read_text(), "        h = h * ops.exp(-h)\n"
    yield "base", script, (), "cpu"
    yield "again", script, (), "cpu"
    yield "blank-lines", script.replace("class Block", "\n\n\nclass Block"), (), "cpu"
    yield "with-mul", script.replace(line, "        h = h * x\n" + line), (), "cpu"
    yield "with-add", script.replace(line, "        h = h + x\n" + line), (), "cpu"
    yield "with-sin", script.replace(line, "        h = ops.sin(h)\n" + line), (), "cpu"


def rewrites():
    for args in product(("cpu", "ascend"), ("forward", "training"), ("before", "after")):
        yield "-".join(args), (HERE / "rewrite_cases.py").read_text(), args, args[0]


def record(name, text, args, device, scratch, out, python):
    """Each script is in a folder of its own, as two checkouts are. Paths in the files are made relative."""
    script = scratch / name / "net.py"
    script.parent.mkdir()
    script.write_text(text)
    fx.capture(script, args, python=python, device=device, out=out)
    for file in list(filter(Path.is_file, out.rglob("*"))):
        if file.suffix not in (".ir", ".json", ".log"):
            file.unlink()
            continue
        relative = file.read_text().replace(f"{scratch}/", "").replace(python, "python")
        relative = re.sub(r"/[\w./-]+/(?=site-packages/)", "", relative)
        file.write_text(relative.replace(str(Path.home()), "~"))


if __name__ == "__main__":
    kind, python = sys.argv[1:]
    with TemporaryDirectory() as folder:
        for name, *job in {"edits": edits, "rewrites": rewrites}[kind]():
            record(name, *job, Path(folder), Path(folder, kind, name), python)
        with tarfile.open(HERE.parent / f"{kind}.tar.xz", "w:xz") as archive:
            archive.add(Path(folder, kind), kind)
