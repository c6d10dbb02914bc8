"""Pickles a live Cell or function for `inside/run_cell.py`, without changing it.

dill sends the classes and functions that a notebook defines. This module adds what dill cannot know:
MindSpore's C++ objects, the global names that `construct` uses, and the text of the notebook's cells.
"""

from __future__ import annotations

import dis
import inspect
import io
import linecache
import marshal
import pickle
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from types import CodeType, FunctionType
from typing import Any

import dill

from explorer.graph import ExplorerError, Help

_FORGOTTEN = {"_compile_cache": set, "compile_cache": set, "_phase_cache": dict, "phase_cache": dict}
"""A Cell's memory of its compiles in the user's process, with the type of an empty one."""


@dataclass(frozen=True)
class _Builder:
    """Stands for the function of this name in `inside/run_cell.py`."""

    name: str

    def __call__(self) -> None:
        """pickle accepts only a callable in this place. It is never called in this process."""


def pickled(mindspore: Any, target: object, inputs: tuple[Any, ...]) -> dict[str, bytes]:
    """Returns the pickle and the source of the notebook's cells that it needs, each by its file name."""
    stream = io.BytesIO()
    pickler, subject = _Pickler(stream, mindspore), "the network or its inputs"
    main = vars(sys.modules["__main__"])
    try:
        pickler.dump((target, inputs))
        for name in pickler.global_names:  # the list grows, as each value may bring further functions
            if name in main:
                subject = f"the global name {name!r}, which the network uses"
                pickler.dump((name, main[name]))
    except (pickle.PicklingError, TypeError, AttributeError, RecursionError) as error:
        raise ExplorerError(
            f"The network is compiled in another process, but {subject} cannot be sent there: {error}.",
            code="job-failed",
            help=[Help("Build the network in a notebook cell that starts with %%fusion, or in a script.")],
        ) from None
    return {"cell.pickle": stream.getvalue(), **pickler.sources}


class _Pickler(dill.Pickler):  # type: ignore[misc]
    def __init__(self, stream: io.BytesIO, mindspore: Any) -> None:
        super().__init__(stream)
        self.global_names: list[str] = []
        self.sources: dict[str, bytes] = {}
        self._mindspore, self._core = mindspore, mindspore._c_expression
        self._file_names: dict[str, str] = {}
        self._reversed_maps: set[int] = set()

    def persistent_id(self, value: object) -> tuple[str, ...] | None:
        if isinstance(value, _Builder):
            return (value.name,)
        if type(value) is dict and isinstance(name := value.get("__name__"), str):
            return ("globals_of", name) if value is getattr(sys.modules.get(name), "__dict__", None) else None
        return None

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, FunctionType):
            return self._function(value)
        if isinstance(value, CodeType) and (file := self._cell_file(value.co_filename)):
            return _Builder("code"), (marshal.dumps(value), file)
        if isinstance(value, self._mindspore.nn.Cell):
            return self._cell(value)
        if isinstance(value, self._mindspore.Tensor):
            return self._tensor(value)
        if isinstance(value, self._mindspore.ops.Primitive):
            return _Builder("primitive"), (
                type(value),
                value.init_attrs,
                value.attrs,
                vars(value).get("instance_name"),
            )
        if isinstance(value, self._core.MetaFuncGraph_):
            return self._meta_graph(value)
        return NotImplemented

    def _function(self, function: FunctionType) -> Any:
        home = function.__globals__
        if home.get("__name__") == "__main__":
            names = dict.fromkeys(_global_names(function.__code__))
            self.global_names += [name for name in names if name not in self.global_names]
        is_importable = function.__module__ != "__main__" and "<locals>" not in function.__qualname__
        if is_importable or home.get("__name__") == function.__module__:
            return NotImplemented
        # A decorator such as jit has made it. dill would copy all of the decorator's module.
        cells = [cell.cell_contents for cell in function.__closure__ or ()]
        state = (
            cells,
            {
                name: getattr(function, name)
                for name in (
                    "__module__",
                    "__name__",
                    "__qualname__",
                    "__defaults__",
                    "__kwdefaults__",
                    "__dict__",
                )
            },
        )
        return _Builder("function"), (function.__code__, home), state, None, None, _Builder("fill_function")

    def _cell_file(self, file: str) -> str | None:
        """Returns a file name for source that only linecache holds, as IPython's cells are."""
        if file not in self._file_names and not Path(file).is_file() and (lines := linecache.getlines(file)):
            shell = getattr(sys.modules.get("IPython"), "get_ipython", lambda: None)()
            label = shell and shell.compile.format_code_name(file)
            number = label[1].strip("In[]") if label else f"x{len(self.sources)}"
            self._file_names[file] = name = f"cell-{number}.py"
            self.sources[name] = "".join(lines).encode()
        return self._file_names.get(file)

    def _cell(self, cell: Any) -> Any:
        base, attributes = cell.__getstate__()
        # The direction of a Map is kept only in C++. MindSpore's optimizers show it in the attribute's name.
        self._reversed_maps |= {id(value) for name, value in attributes.items() if name.endswith("_reverse")}
        attributes = attributes | {name: empty() for name, empty in _FORGOTTEN.items() if name in attributes}
        state = base, attributes, int(cell.get_mixed_precision_type())
        return _Builder("cell"), (type(cell),), state, None, None, _Builder("fill_cell")

    def _tensor(self, tensor: Any) -> Any:
        """Reading a tensor that is still to be initialized would draw from the user's random state."""
        shape = [None if size is None or size < 0 else size for size in tensor.shape]
        is_unread = None in shape or tensor.has_init
        data = (
            None
            if is_unread
            else bytes(tensor.contiguous().get_bytes() if not tensor.is_contiguous() else tensor.get_bytes())
        )
        facts = shape, tensor.dtype, data, tensor.init if is_unread else None
        if isinstance(tensor, self._mindspore.Parameter):
            return _Builder("parameter"), (*facts, tensor.name, tensor.requires_grad)
        marks = {
            name: value for name, value in vars(tensor).items() if name in ("const_arg", "__ms_mutable__")
        }
        return _Builder("tensor"), (*facts, marks)

    def _meta_graph(self, value: Any) -> Any:
        if isinstance(value, self._mindspore.ops.MultitypeFuncGraph):
            for name, module in list(sys.modules.items()):
                if name != "__main__" and (
                    own := [key for key, each in getattr(module, "__dict__", {}).items() if each is value]
                ):
                    return getattr, (module, own[0])
            return _Builder("multitype_graph"), (value.entries,)
        options = vars(value) | {"reverse": id(value) in self._reversed_maps}
        names = [name for name in inspect.signature(type(value).__init__).parameters if name in options]
        state = {"pynative_": value.pynative_} if "pynative_" in options else None
        return _Builder("instance"), (type(value), {name: options[name] for name in names}), state


def _global_names(code: CodeType) -> Iterator[str]:
    yield from (
        step.argval for step in dis.get_instructions(code) if step.opname in ("LOAD_GLOBAL", "LOAD_NAME")
    )
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from _global_names(inner)
