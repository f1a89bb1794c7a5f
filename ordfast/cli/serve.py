"""`ordfast serve`."""

from __future__ import annotations

import os
from dataclasses import replace
from typing import Annotated

import typer

from ..errors import InputError, require
from ..grader import Grader
from ..images import MAX_PIXELS
from ..model.folder import DEFAULT_MODEL
from ..rows.screening import screening_of
from . import labelled, terminal
from .terminal import (
    AUTO,
    Backend,
    BatchSize,
    Device,
    MaxPixels,
    Model,
    Precision,
    Threads,
    say,
    warn,
)

TOKEN = "ORDFAST_TOKEN"


def command(
    model: Model = DEFAULT_MODEL,
    host: Annotated[
        str, typer.Option(help=f"The address to listen on. Beyond loopback, set {TOKEN}.")
    ] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes any free port.")] = 8000,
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
    access_log: Annotated[bool, typer.Option("--access-log", help="Log each request.")] = False,
    device: Device = "auto",
    backend: Backend = AUTO,
    precision: Precision = AUTO,
    batch_size: BatchSize = None,
    threads: Threads = None,
    max_pixels: MaxPixels = MAX_PIXELS,
) -> None:
    """Grade images over HTTP.

    The server also has a page for trying the model, and metrics for Prometheus.

    Example: ordfast serve --model knee-model --port 8000
    """
    for module in ("uvicorn", "httptools"):
        require(module, "serve", "serving")
    from ..serve import Limits, create_app, running

    terminal.check_screening(None, threshold)
    body = max_body * 2**20
    room = max(Limits.queue_bytes, 2 * body)
    limits = Limits(body, min(max_images, max_queue), max_queue, room, timeout)
    token = os.environ.get(TOKEN, "").strip()
    with running.bind(host, port) as listener:
        local = running.is_loopback(listener)
        if not (local or token or no_token):
            raise InputError(
                f"other machines can reach {host}: set {TOKEN} to a secret that clients must "
                "send, or pass --no-token to let anyone in"
            )
        with Grader(
            model,
            device=device,
            backend=str(backend),
            precision=str(precision),
            threads=threads,
            batch_size=batch_size,
            max_pixels=max_pixels,
            report=say,
        ) as grader:
            screening = screening_of(grader.spec, at_least, threshold)
            grader.row_maker = replace(grader.row_maker, screening=screening)
            app = create_app(
                grader, token=token, hosts=allow_host or (), local=local, limits=limits
            )
            say(f"Model {grader.description}")
            if not (local or token):
                warn(f"anyone who can reach {host} may use this server")
            listener.listen()
            address, port = listener.getsockname()[:2]
            address = f"[{address}]" if ":" in address else address
            say(f"Serving on http://{address}:{port}" + (", with a token" if token else ""))
            running.run(app, listener, seconds=timeout, access_log=access_log)
    say("Stopped")
