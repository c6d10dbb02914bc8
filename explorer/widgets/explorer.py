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

from explorer.fusion.pipeline import Fusion
from explorer.graph import ExplorerError
from explorer.graph.errors import user_path
from explorer.graph.progress import Progress
from explorer.widgets import frontend
from explorer.widgets.report import report_html, still_html
from explorer.widgets.session import Session, Uploads
from explorer.widgets.views.panels import PANELS
from explorer.widgets.views.viewer import Viewer

_PROGRESS_INTERVAL = 0.1
_TABS = [name for name, entry in PANELS.items() if entry.is_live]


class _Cancelled(Exception):  # noqa: N818
    pass


class _Channel(ipywidgets.Widget):  # type: ignore[misc]
    """Carries all that passes between the page and the kernel.

    anywidget drops every message to a widget whose script took over 2 s to load. A plain one has none.
    """

    run: Any = traitlets.Dict().tag(sync=True)
    cluster = traitlets.Int().tag(sync=True)
    step = traitlets.Int().tag(sync=True)
    selected = traitlets.Unicode().tag(sync=True)
    tab = traitlets.Unicode().tag(sync=True)
    predict = traitlets.Bool().tag(sync=True)


class Explorer(anywidget.AnyWidget):
    """`cluster`, `step`, `selected`, `tab` and `predict` follow the page, and can be set from Python."""

    _esm = frontend.script("widget.js")
    _css = frontend.stylesheet()
    _channel = traitlets.Instance(_Channel).tag(sync=True, **ipywidgets.widget_serialization)
    _fills_window = traitlets.Bool(False).tag(sync=True)

    cluster = traitlets.Int(1, help="Counted from 1, as on the page.")
    step = traitlets.Int(0, help="Likewise. -1 is the result; 0 the first that is shown.")
    selected = traitlets.Unicode("", help="The selected op's full name.")
    tab = traitlets.Unicode("steps")
    predict = traitlets.Bool(False, help="Hide each verdict until the reader has guessed it.")

    def __init__(self, fusion: Fusion, as_run: Callable[[Fusion], Any], **traits: Any) -> None:
        self._session = Session(Viewer(fusion))
        self._as_run = as_run
        self._uploads = Uploads()
        self._changing = threading.Lock()
        self._running: set[str] = set()
        self._serial = 0
        view = self._session.view() | {"serial": self._serial}
        super().__init__(
            **{"_channel": _Channel(run=view), "cluster": view["largest"] + 1, "tab": view["tab"], **traits}
        )
        for name in ("cluster", "step", "selected", "tab", "predict"):
            traitlets.link((self, name), (self._channel, name))
        self._channel.on_msg(self._receive)

    @contextmanager
    def hold_sync(self) -> Iterator[None]:
        """Traits that are set within this context reach the page together."""
        with super().hold_sync(), self._channel.hold_sync():
            yield

    @traitlets.validate("tab")
    def _known_tab(self, proposal: traitlets.Bunch) -> str:
        tab: str = proposal.value
        if tab not in _TABS:
            raise ExplorerError(f"Unknown tab {tab!r}. Choose from: {', '.join(_TABS)}.")
        return tab

    @property
    def run(self) -> Any:
        """The run that the page now shows."""
        return self._as_run(self._session.fusion)

    def _repr_mimebundle_(self, **options: Any) -> Any:
        """With a picture and a table, for viewers that cannot run widgets."""
        bundle = super()._repr_mimebundle_(**options)
        if bundle and not self._fills_window:
            bundle[0]["text/html"] = still_html(self._session.fusion)
        return bundle

    def __repr__(self) -> str:
        return f"<Explorer of {self._session.fusion.model.name}>"

    def _receive(self, _: object, message: Mapping[str, Any], buffers: Sequence[memoryview]) -> None:
        if message.get("cancel"):
            self._running.discard(message["id"])
            return
        self._running.add(message["id"])
        # On a thread, so that the kernel can still take a cancellation, or the next step.
        threading.Thread(target=self._reply, args=(message, buffers), daemon=True).start()

    def _reply(self, request: Mapping[str, Any], buffers: Sequence[memoryview]) -> None:
        try:
            progress = self._progress(request["id"])
            reply = {"result": self._answer(request["question"], request["details"], buffers, progress)}
        except _Cancelled:
            reply = {"cancelled": True}
        except ExplorerError as error:
            reply = {"error": self._uploads.as_user_knows(str(error))}
        except Exception as error:  # a bug, or a user's own pattern: the page must still get an answer
            logging.getLogger(__name__).exception("Could not answer %s", request["question"])
            reply = {"error": f"{type(error).__name__}: {error}"}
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

    def _answer(
        self, question: str, details: Mapping[str, Any], buffers: Sequence[memoryview], progress: Progress
    ) -> Any:
        match question:
            case "open":
                path = details["path"].strip().strip("\"'")
                self._change(lambda session: session.opened([user_path(path)], progress))
            case "configure":
                self._change(lambda session: session.configured(details, progress))
            case "upload-begin":
                self._uploads.clear()
            case "upload":
                self._uploads.append(details["name"], buffers[0] if buffers else b"")
            case "upload-end":
                try:
                    self._change(lambda session: session.opened(self._uploads.entries(), progress))
                finally:
                    self._uploads.clear()
            case "report":
                return report_html(self._session.fusion, progress)
            case _:
                return self._session.viewer.answer(question, details, progress)
        return None

    def _change(self, change: Callable[[Session], Session]) -> None:
        with self._changing:
            session = change(self._session)
            self._serial += 1
            self._session, self._channel.run = session, session.view() | {"serial": self._serial}
