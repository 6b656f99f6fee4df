import socket
import ssl
import urllib.request
from contextlib import ExitStack
from http.client import HTTPConnection, HTTPSConnection

import pytest
import trustme

from qcdaemon.service.hosting import THREADS, hosted
from tests.support.mail_server import free_port
from tests.support.site import eventually


@pytest.fixture
def tls(site):
    """The port of the site's console, and a client's context that trusts it."""
    authority, port, context = trustme.CA(), free_port(), ssl.create_default_context()
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(site.folder / "tls.pem")
    authority.configure_trust(context)
    site.edit("", f'[console]\nlisten = "127.0.0.1:{port}"\ncertificate = "tls.pem"\n')
    return port, context


def test_silent_and_mistaken_clients_neither_stall_the_console_nor_fill_the_log(site, tls, caplog, capfd):
    port, context = tls
    with hosted(site.lab.requested), ExitStack() as clients:

        def connect():
            return clients.enter_context(socket.create_connection(("127.0.0.1", port), timeout=5))

        for _ in range(THREADS + 1):
            connect()
            connect().send(b"\x16\x03")  # the start of a handshake
            clients.enter_context(context.wrap_socket(connect(), server_hostname="127.0.0.1"))
        with pytest.raises(ssl.SSLCertVerificationError):
            ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).wrap_socket(connect(), server_hostname="127.0.0.1")
        plain = HTTPConnection("127.0.0.1", port, timeout=5)
        plain.request("GET", "/")
        assert b"https://" in plain.getresponse().read()
        browser = HTTPSConnection("127.0.0.1", port, timeout=5, context=context)
        clients.callback(browser.close)
        for _ in range(2):
            browser.request("GET", "/sign-in")
            assert b"<html" in browser.getresponse().read()
    assert not [record for record in caplog.records if record.levelname in ("WARNING", "ERROR")]
    assert not capfd.readouterr().err


def test_tls_and_a_slow_client_does_not_delay_scoring(site, tls):
    port, context = tls
    with site.serving() as service:
        assert service.console_is_up.wait(20)
        opener = urllib.request.build_opener(
            urllib.request.ProxyHandler({}), urllib.request.HTTPSHandler(context=context)
        )
        with opener.open(f"https://127.0.0.1:{port}/sign-in") as response:
            assert "Secure" in response.headers["Set-Cookie"] and response.headers["Strict-Transport-Security"]
        with context.wrap_socket(socket.create_connection(("127.0.0.1", port)), server_hostname="127.0.0.1") as slow:
            slow.send(b"POST /sign-in HTTP/1.1\r\nHost: 127.0.0.1\r\nContent-Length: 100\r\n\r\nuser=")
            site.drop("DROPS_B1_1")
            assert eventually(site.lines)[0].verdict == "PASS"
