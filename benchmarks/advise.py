"""`advise` at 100,000 ops, in units of reading the dump. CPU time, from cold."""

import tempfile
import time
from pathlib import Path

from benchmarks.reading import repeated, unpacked
from benchmarks.speed import cold
from explorer.analysis.advise import advise
from explorer.fusion.pipeline import fuse
from explorer.fusion.settings import Settings
from explorer.readers import load

OPS, TARGET = 100_000, 3


def measure(title: str, dumps: list[Path], folder: Path) -> None:
    copies = round(OPS / sum(1 for _ in load(*dumps).graphs[0].latest.leaves()))
    files = [folder / dump.name.removesuffix(".gz") for dump in dumps]
    for dump, file in zip(dumps, files, strict=True):
        file.write_text(repeated(unpacked(dump), copies), encoding="utf-8")
    started = time.process_time()
    model = load(*files)
    reading = time.process_time() - started
    advice = advise(fuse(model, Settings.for_model(model)))
    advising = time.process_time() - started - reading
    print(
        f"{title}: read in {reading:.1f} s, advised in {advising:.1f} s: {advising / reading:.2f} times "
        f"as long (target: at most {TARGET}); {advice.after.change_from(advice.before)}",
        flush=True,
    )


if __name__ == "__main__":
    examples = Path(__file__).parents[1] / "explorer" / "examples" / "recorded"
    with tempfile.TemporaryDirectory() as scratch:
        for name in ("bert-train", "forces"):
            dumps = sorted((examples / name).glob("*.ir.gz"))
            cold(measure, f"{name}, the splitter's input", dumps[1:], Path(scratch))
            cold(measure, f"{name}, with the dump before expansion", dumps, Path(scratch))
