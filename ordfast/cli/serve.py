"""`ordfast serve`."""

from __future__ import annotations

import math
import os
import re
from dataclasses import replace
from typing import Annotated, Any

import typer

from ..errors import InputError, OptionError, require
from ..grader import Grader
from ..images import MAX_PIXELS
from ..model.folder import DEFAULT_MODEL
from ..rows.screening import check_screening, screening_of
from . import label_options as labelled
from . import terminal
from .terminal import Backend, Device, Frame, Model, Precision, Threads, say

TOKEN = "ORDFAST_TOKEN"


def command(
    model: Model = DEFAULT_MODEL,
    host: Annotated[
        str, typer.Option(help=f"The address to listen on. Beyond loopback, set {TOKEN}.")
    ] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes any free port.")] = 8000,
    name: Annotated[
        str | None, typer.Option(help="The model's name for clients. By default, its folder's.")
    ] = None,
    root_path: Annotated[
        str, typer.Option(metavar="PREFIX", help="The prefix that a proxy takes off each path.")
    ] = "",
    no_token: Annotated[
        bool, typer.Option("--no-token", help="Let anyone who can reach --host use the server.")
    ] = False,
    allow_host: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME", help="A host name that clients use for this server, such as a proxy's."
        ),
    ] = None,
    at_least: Annotated[
        str | None,
        typer.Option(
            metavar="GRADE",
            help="Flag images of this grade or higher, in place of the model's own choice.",
        ),
    ] = None,
    threshold: labelled.Threshold = None,
    max_body: Annotated[
        int,
        typer.Option(
            min=1, metavar="MIB", help="Refuse a request that is larger than this, in MiB."
        ),
    ] = 64,
    max_images: Annotated[
        int, typer.Option(min=1, help="Refuse a request with more images than this.")
    ] = 64,
    max_queue: Annotated[
        int, typer.Option(min=1, help="Answer 503 when this many images are waiting.")
    ] = 256,
    timeout: Annotated[
        float, typer.Option(metavar="SECONDS", help="How long a request may take to arrive.")
    ] = 30,
    keep_alive: Annotated[
        float, typer.Option(metavar="SECONDS", help="How long an idle connection stays open.")
    ] = 5,
    access_log: Annotated[bool, typer.Option("--access-log", help="Log each request.")] = False,
    device: Device = "auto",
    backend: Backend = "auto",
    precision: Precision = "auto",
    batch_size: terminal.BatchSize = None,
    threads: Threads = None,
    frame: Frame = None,
    max_pixels: terminal.MaxPixels = MAX_PIXELS,
) -> None:
    """Grade images over HTTP.

    The server also has a page for trying the model, and metrics for Prometheus.

    Example: ordfast serve --model knee-model --port 8000
    """
    for module in ("uvicorn", "httptools"):
        require(module, "serve", "serving")
    from ..serve import Limits, create_app, running

    check_screening(None, threshold)
    prefix = f"/{root_path.strip('/')}".rstrip("/")
    if not re.fullmatch(r"(/(?!\.\.?(/|$))[\w.~:@+=,-]+)*", prefix, re.ASCII):
        raise OptionError("--root-path must be a path that needs no quoting, such as /knees")
    if name is not None and (not name.strip(".") or "/" in name or not name.isprintable()):
        raise OptionError("--name must fit between two slashes of a URL, such as knee-grader")
    if not 0 < keep_alive < math.inf:
        raise OptionError("--keep-alive must be a number of seconds above 0")
    body = max_body * 2**20
    queued = max(Limits.queue_bytes, 2 * body)
    limits = Limits(body, min(max_images, max_queue), max_queue, queued, timeout)
    token = os.environ.get(TOKEN, "").strip()
    with running.bind(host, port) as listener:
        local = running.is_loopback(listener)
        if not (local or token or no_token):
            raise InputError(
                f"other machines can reach {host}: set {TOKEN} to a secret that clients must "
                "send, or pass --no-token to let anyone in"
            )
        loading: dict[str, Any] = {"device": device, "backend": backend, "precision": precision}
        loading |= {"threads": threads, "batch_size": batch_size, "max_pixels": max_pixels}
        with Grader(model, frame=frame, report=say, **loading) as grader:
            screening = screening_of(grader.spec, at_least, threshold)
            grader.row_maker = replace(grader.row_maker, screening=screening)
            app = create_app(
                grader, name=name, token=token, hosts=allow_host or (), local=local, limits=limits
            )
            say(f"Model {grader.description}")
            if not (local or token):
                say(f"Warning: anyone who can reach {host} may use this server")
            listener.listen()
            address, port = listener.getsockname()[:2]
            address = f"[{address}]" if ":" in address else address
            say(f"Serving on http://{address}:{port}" + (", with a token" if token else ""))
            running.run(
                app,
                listener,
                seconds=timeout,
                keep_alive=keep_alive,
                root_path=prefix,
                access_log=access_log,
            )
    say("Stopped")
