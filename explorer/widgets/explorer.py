"""The widget. It holds a session and a position, and passes the page's requests on; it decides nothing."""

import logging
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import anywidget
import ipywidgets
import traitlets
from IPython.display import display

from explorer.examples.sources import open_source
from explorer.fusion.candidates import settled
from explorer.fusion.pipeline import Fusion
from explorer.graph import ExplorerError
from explorer.graph.errors import user_path
from explorer.graph.progress import Progress
from explorer.widgets import frontend
from explorer.widgets.report import report_html, still_html
from explorer.widgets.session import Session, Uploads
from explorer.widgets.shelf import Shelf
from explorer.widgets.views import blocks
from explorer.widgets.views.changed import pasted_flags, target_conflict
from explorer.widgets.views.context import Opened
from explorer.widgets.views.panels import PANELS
from explorer.widgets.views.viewer import Viewer

_PROGRESS_INTERVAL = 0.1
SHARED = ("cluster", "step", "selected", "tab", "predict")
_PLACE = ("cluster", "step", "predict")
"""If the caller sets one of these traits, the widget opens on the stepper."""
_SAVED_PICTURE = """<div data-fx-saved="{widget}"><style>
.jp-OutputArea-child:has(+ * [data-fx-saved]) > .jupyter-widgets:not(:has(*)) {{
  display: none !important;
}}</style><p><i>This is a saved picture. Run the cell to explore the model.</i></p>{still}</div>"""
"""The output that follows the widget. Its style hides the "model not found" of a widget without a kernel."""
_CHANGES = ("open", "configure", "restore", "upload-begin", "upload-end")


class _Cancelled(Exception):  # noqa: N818
    pass


class _Channel(ipywidgets.Widget):  # type: ignore[misc]
    """Carries all that passes between the page and the kernel.

    anywidget drops every message to a widget whose script took over 2 s to load. This one has no script.
    """

    run: Any = traitlets.Dict().tag(sync=True)
    cluster = traitlets.Int().tag(sync=True)
    step = traitlets.Int().tag(sync=True)
    selected = traitlets.Unicode().tag(sync=True)
    tab = traitlets.Unicode().tag(sync=True)
    predict = traitlets.Bool().tag(sync=True)
    options: Any = traitlets.Dict(help="What the user has set in each panel.").tag(sync=True)


class Explorer(anywidget.AnyWidget):
    """`cluster`, `step`, `selected`, `tab` and `predict` follow the page, and can be set from Python."""

    _esm = frontend.script("widget.js")
    _css = frontend.stylesheet()
    _channel = traitlets.Instance(_Channel).tag(sync=True, **ipywidgets.widget_serialization)
    _bookmark = traitlets.Unicode(help="In the app: names this page in its address.").tag(sync=True)
    _session = traitlets.Instance(Session)

    cluster = traitlets.Int(1, help="Counted from 1, as on the page.")
    step = traitlets.Int(0, help="Counted from 1. -1 is the result, and 0 the first step shown.")
    selected = traitlets.Unicode("", help="The selected op's full name.")
    tab = traitlets.Unicode("steps")
    predict = traitlets.Bool(False, help="Hide each verdict until the reader has guessed it.")

    def __init__(
        self, fusion: Fusion, as_run: Callable[[Fusion], Any], opened: Opened | None = None, /, **traits: Any
    ) -> None:
        self._as_run = as_run
        self._uploads = Uploads()
        self._running: set[str] = set()
        self._changing = ""
        self._lock = threading.RLock()
        session = Session(Viewer(fusion, opened))
        self._shelf: Shelf = traits.pop("shelf", None) or Shelf()
        if not self._shelf.source:
            self._shelf.add(session)
        view = session.view() | self._shelf.view()
        channel = _Channel(run=view, options=traits.pop("options", {}))
        place = {
            "cluster": view["largest"] + 1,
            "tab": "steps" if any(map(traits.get, _PLACE)) else view["tab"],
        }
        super().__init__(_session=session, _channel=channel, **place | traits)
        for name in SHARED:
            traitlets.link((self, name), (channel, name))
        channel.on_msg(self._receive)

    @contextmanager
    def hold_sync(self) -> Iterator[None]:
        """Traits that are set within this context reach the page together."""
        with super().hold_sync(), self._channel.hold_sync():
            yield

    @traitlets.validate("tab")
    def _known_tab(self, proposal: traitlets.Bunch) -> str:
        tab: str = proposal.value
        if tab not in PANELS:
            raise ExplorerError(f"Unknown tab {tab!r}. Choose from: {', '.join(PANELS)}.")
        return tab

    @property
    def run(self) -> Any:
        """The run that the page now shows."""
        fusion = self._session.fusion
        settled(fusion.model, fusion.settings)  # it raises the page's question, if that is still open
        return self._as_run(fusion)

    def _ipython_display_(self) -> None:
        """Shows the widget, and then a picture that the widget hides for as long as it runs.

        The picture is an output of its own, since JupyterLab shows no fallback for a widget that is gone.
        """
        data, metadata = self._repr_mimebundle_() or ({}, {})
        display(data, metadata=metadata, raw=True)  # type: ignore[no-untyped-call]
        if not self._bookmark and not self._session.question:
            still = _SAVED_PICTURE.format(
                widget=self._channel.model_id, still=still_html(self._session.fusion)
            )
            display({"text/html": still}, raw=True)  # type: ignore[no-untyped-call]

    def __repr__(self) -> str:
        return f"<Explorer of {self._session.fusion.model.name}>"

    def _receive(self, _: object, message: Mapping[str, Any], buffers: Sequence[memoryview]) -> None:
        if message.get("cancel"):
            self._running.discard(message["id"])
            return
        with self._lock:
            self._running.add(message["id"])
            if message["question"] in _CHANGES:  # the latest wins, whichever view it comes from
                self._running.discard(self._changing)
                self._changing = message["id"]
        # On a thread, so that the kernel can still take a cancellation, or the next step.
        threading.Thread(target=self._reply, args=(message, buffers), daemon=True).start()

    def _reply(self, request: Mapping[str, Any], buffers: Sequence[memoryview]) -> None:
        try:
            reply: dict[str, Any] = {"result": self._answer(request, buffers[0] if buffers else b"")}
        except _Cancelled:
            reply = {"cancelled": True}
        except ExplorerError as error:
            reply = {"error": blocks.message(self._uploads.without_folder(error.message), "bad")}
        except Exception as error:  # a bug: the page must still get an answer
            logging.getLogger(__name__).exception("Could not answer %s", request["question"])
            reply = {"error": blocks.error(ExplorerError(f"{type(error).__name__}: {error}", code="bug"))}
        self._running.discard(request["id"])
        self._channel.send({"id": request["id"], **reply})

    def _progress(self, request: str) -> Progress:
        last_sent = 0.0

        def report(activity: str, fraction: float | None) -> None:
            nonlocal last_sent
            if request not in self._running:
                raise _Cancelled
            if time.monotonic() - last_sent > _PROGRESS_INTERVAL:
                last_sent = time.monotonic()
                self._channel.send(
                    {"id": request, "progress": [self._uploads.as_user_knows(activity), fraction]}
                )

        return report

    def _answer(self, request: Mapping[str, Any], piece: bytes | memoryview) -> Any:
        session, uploads, progress = self._session, self._uploads, self._progress(request["id"])
        question, details = request["question"], request["details"]
        if request.get("serial", session.serial) != session.serial:
            raise _Cancelled
        if "upload" in details and not uploads.is_latest(details["upload"]):
            raise _Cancelled
        match question:
            case "open":
                path = user_path(details["path"].strip().strip("\"'"))
                changed = session.with_model(open_source([path], progress), progress)
            case "configure":
                changed = _configured(session, details, progress)
            case "restore":
                changed = self._shelf.restored(session, details["source"], details.get("settings"), progress)
            case "upload-begin":
                return uploads.begin()
            case "upload":
                return uploads.append(details["name"], piece, details["modified"])
            case "upload-end":
                changed = session.with_upload(uploads.read(progress), progress)
            case "report":
                settled(session.fusion.model, session.fusion.settings)
                return report_html(session.fusion, progress).decode()
            case _:
                return session.viewer.answer(question, details, progress)
        return self._show(changed, request)

    def _show(self, changed: Session, request: Mapping[str, Any]) -> None:
        """Puts the page on another session, unless the request for it was cancelled meanwhile."""
        view = changed.view()
        with self._lock:
            if request["id"] not in self._running:
                raise _Cancelled
            if request["question"] == "restore":
                self._shelf.source = request["details"]["source"]
            elif changed.opening != self._session.opening:
                self._shelf.add(changed)
            self._session, self._channel.run = changed, view | self._shelf.view()


def _configured(session: Session, typed: Mapping[str, Any], progress: Progress) -> Session:
    changes = {name: pasted_flags(value) if name == "flags" else value for name, value in typed.items()}
    if target := changes.get("target"):
        settings = session.fusion.settings.changed(target, flags=changes.get("flags"))
        if conflict := target_conflict(target, settings):
            raise ExplorerError(f"{conflict} Remove that flag, and then choose the target.")
    return session.configured(changes, progress)
