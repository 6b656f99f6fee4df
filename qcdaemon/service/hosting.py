"""The console, on cheroot. Its own threads serve it, so a slow client never delays scoring."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Thread

from cheroot.ssl.builtin import BuiltinSSLAdapter
from cheroot.wsgi import Server

from qcdaemon.config import Settings
from qcdaemon.console.app import create_app
from qcdaemon.records.errors import Refusal

log = logging.getLogger(__name__)
THREADS = 24
TIMEOUT_SECONDS = 10
MAX_HEADER_BYTES = 32 * 2**10


@contextmanager
def hosted(settings: Settings) -> Iterator[None]:
    console = settings.console
    assert console
    app = create_app(settings)
    server = Server(console.address, app, THREADS, request_queue_size=64, timeout=TIMEOUT_SECONDS, shutdown_timeout=2)
    server.max_request_header_size, server.server_name = MAX_HEADER_BYTES, "qcdaemon"
    try:
        if console.certificate:
            server.ssl_adapter = BuiltinSSLAdapter(str(console.certificate), str(console.key or console.certificate))
        server.prepare()
    except OSError as error:
        raise Refusal(
            f"the console cannot be served at {console.listen}: {error}. Check the [console] settings."
        ) from None
    Thread(target=server.serve, name="console", daemon=True).start()
    log.info("the console is at %s", console.url)
    try:
        yield
    finally:
        server.stop()
