"""The console, on cheroot. Its own threads serve it, so a slow client never delays scoring."""

import logging
import socket
import ssl
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from threading import Thread

from cheroot.errors import FatalSSLAlert
from cheroot.server import HTTPConnection
from cheroot.ssl.builtin import BuiltinSSLAdapter
from cheroot.wsgi import Server

from qcdaemon.config import Settings
from qcdaemon.console.app import create_app
from qcdaemon.records.errors import Refusal

log = logging.getLogger(__name__)
THREADS = 24
TIMEOUT_SECONDS = 10
MAX_HEADER_BYTES = 32 * 2**10
MAX_IDLE_CONNECTIONS = 256  # select() takes 512 sockets on Windows
_USE_HTTPS = b"HTTP/1.1 400 Bad Request\r\nConnection: close\r\n\r\nThis console needs https:// in its address.\n"


class _LateHandshake(BuiltinSSLAdapter):
    """cheroot calls `wrap` on its one accept thread, where a handshake would make all other clients wait."""

    def wrap(self, sock: socket.socket) -> tuple[ssl.SSLSocket, dict[str, str]]:
        try:
            return self.context.wrap_socket(sock, server_side=True, do_handshake_on_connect=False), {}
        except OSError as error:
            raise FatalSSLAlert(*error.args) from error


class _Connection(HTTPConnection):
    def communicate(self) -> bool:
        """True keeps the connection: cheroot calls again when the client has sent more, or closes it at the timeout."""
        if isinstance(self.socket, ssl.SSLSocket) and self.socket.version() is None:
            return _continue_handshake(self.socket)
        return super().communicate()  # type: ignore[no-untyped-call]


def _continue_handshake(client: ssl.SSLSocket) -> bool:
    """Goes as far as the bytes that have arrived allow. False if the handshake has failed."""
    client.setblocking(False)
    try:
        client.do_handshake()
    except ssl.SSLWantReadError:
        return True
    except OSError as error:
        log.debug("a TLS handshake with the console failed: %s", error)
        if isinstance(error, ssl.SSLError) and error.reason == "HTTP_REQUEST":
            with suppress(OSError):  # both calls go past TLS
                socket.socket.send(client, _USE_HTTPS)
                socket.socket.recv(client, MAX_HEADER_BYTES)  # closing with unread bytes would discard the answer
        return False
    client.settimeout(TIMEOUT_SECONDS)
    return True


class _Server(Server):
    ConnectionClass = _Connection
    keep_alive_conn_limit = MAX_IDLE_CONNECTIONS
    max_request_header_size = MAX_HEADER_BYTES

    def process_conn(self, conn: HTTPConnection) -> None:
        """A new connection waits among the idle ones, and gets a thread only once it has sent something."""
        is_new = conn.last_used is None
        if is_new and self.can_add_keepalive_connection:
            self.put_conn(conn)
        else:
            super().process_conn(conn)

    def error_log(self, msg: str = "", level: int = logging.INFO, traceback: bool = False) -> None:
        """A client that breaks off is no fault of ours."""
        if isinstance(sys.exception(), ssl.SSLError | FatalSSLAlert | ConnectionError | TimeoutError):
            log.debug("console: %s", msg)
        else:
            log.log(level, "console: %s", msg, exc_info=traceback)


@contextmanager
def hosted(settings: Settings) -> Iterator[None]:
    console = settings.console
    assert console
    app = create_app(settings)
    server = _Server(console.address, app, THREADS, request_queue_size=64, timeout=TIMEOUT_SECONDS, shutdown_timeout=2)
    server.server_name = "qcdaemon"
    try:
        if console.certificate:
            server.ssl_adapter = _LateHandshake(str(console.certificate), str(console.key or console.certificate))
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
