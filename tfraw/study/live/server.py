"""Serve the live page, to this computer alone."""

import binascii
import functools
import socket
import threading
from typing import Any

import flask
import jinja2
import msgspec
import numpy as np
from werkzeug import exceptions, serving

from tfraw.data.encoders import features
from tfraw.errors import TfrawError
from tfraw.inference.run import RunLike, open_run
from tfraw.study import curves
from tfraw.study.live.viewer import Question, Viewer
from tfraw.study.reports import figures, findings, report

_HOST, _MOST_BYTES = "127.0.0.1", 16 * 2**20
_POLICY = (
    "default-src 'none'; script-src 'self'; connect-src 'self'; img-src data:; "
    "style-src 'unsafe-inline'; frame-ancestors 'none'"
)


class Live:
    """A page that is being served at `url`, until `close` or the end of a `with` block."""

    def __init__(self, app: flask.Flask, listener: socket.socket) -> None:
        self.url = f"http://{_HOST}:{listener.getsockname()[1]}/"
        self._server = serving.make_server(
            _HOST, 0, app, threaded=True, request_handler=_Quiet, fd=listener.fileno()
        )
        self._thread = threading.Thread(target=self._server.serve_forever, daemon=True)
        self._thread.start()

    def wait(self) -> None:
        while self._thread.is_alive():
            self._thread.join(0.5)

    def close(self) -> None:
        self._server.shutdown()
        self._thread.join()

    def __enter__(self) -> Live:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class _Quiet(serving.WSGIRequestHandler):
    def log_request(self, *_: Any, **__: Any) -> None:
        """A line for every stroke would bury the address."""


def live(run: RunLike, port: int = 0, model: Any = None, task: Any = None) -> Live:
    """Start a local page on a run, which may still be training. Port 0 is any that is free."""
    try:
        listener = socket.create_server((_HOST, port))
    except (OSError, OverflowError) as error:
        raise TfrawError(f"cannot listen on port {port}: {error}; choose another `port`") from None
    with listener:  # the server keeps a copy
        return Live(app_of(Viewer(open_run(run, model, task))), listener)


def app_of(viewer: Viewer) -> flask.Flask:
    app = flask.Flask(__name__, static_folder=None)
    app.config.update(TRUSTED_HOSTS=[_HOST, "localhost"], MAX_CONTENT_LENGTH=_MOST_BYTES)
    own = jinja2.PackageLoader("tfraw.study.live", "page")
    templates, lock, data = report.templates(own), threading.Lock(), viewer.data
    templates.filters["visible"] = findings.visible

    def answer(method: Any, template: str) -> dict[str, Any]:
        question = msgspec.json.decode(flask.request.get_data(), type=Question)
        with lock:  # the weights must not change midway
            found, step = method(question), viewer.run.step
        return {"html": templates.get_template(template).render(data=data, **found), "step": step}

    @functools.lru_cache(1)
    def drawn_curves(_rows: int) -> str:
        measures = ("loss", viewer.run.task.metric.name)
        return figures.of_figure(curves.curves_of(viewer.run.folder, measures))

    @app.before_request
    def refuse_other_sites() -> None:
        request = flask.request
        is_ours = request.origin in (None, request.host_url.rstrip("/"))
        if request.method == "POST" and not (is_ours and request.is_json):
            flask.abort(403, "only this page may ask")

    @app.after_request
    def restrict(response: flask.Response) -> flask.Response:
        response.headers.update({"Content-Security-Policy": _POLICY, "Cache-Control": "no-store"})
        return response

    @app.get("/")
    def page() -> str:
        cells = features.decoded(np.zeros(data.shape), data) if data.kind == "features" else []
        return templates.get_template("page.html").render(
            run=viewer.run, data=data, columns=[name for name, *_ in cells], most=_MOST_BYTES
        )

    @app.get("/live.js")
    def script() -> flask.Response:
        return flask.Response(own.get_source(templates, "live.js")[0], mimetype="text/javascript")

    @app.post("/flow")
    def flow() -> dict[str, Any]:
        return answer(viewer.flow, "flow.html")

    @app.post("/open")
    def open_number() -> dict[str, Any]:
        return answer(viewer.open, "working.html")

    @app.post("/pick/<any(example, mistake):what>")
    def pick(what: str) -> dict[str, Any]:
        with lock:
            return viewer.pick(what == "mistake")

    @app.post("/progress")
    def progress() -> dict[str, Any]:
        with lock:
            viewer.follow()
        folder = viewer.run.folder
        image = drawn_curves(len(folder.read_metrics()))
        return {"step": viewer.run.step, "finished": bool(folder.read_result()), "curves": image}

    for kind in (TfrawError, msgspec.DecodeError, binascii.Error):
        app.register_error_handler(kind, lambda error: {"error": str(error)})
    app.register_error_handler(
        exceptions.HTTPException, lambda error: ({"error": error.description}, error.code)
    )
    return app
