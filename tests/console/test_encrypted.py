"""The console in Chromium, behind its own TLS and behind a proxy that provides it."""

import ssl
from contextlib import closing, contextmanager, nullcontext
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import pytest
import trustme
from playwright.sync_api import expect

from tests.support.browsing import fill, go, sign, sign_in
from tests.support.mail_server import free_port


@contextmanager
def proxy(certificate, port, to):
    """As nginx does by default, it sends the console's own address as the host."""

    class Forward(BaseHTTPRequestHandler):
        def do_GET(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            forwarded = {"X-Forwarded-Host": self.headers["Host"], "X-Forwarded-Proto": "https"}
            headers = {**self.headers, **forwarded, "Host": f"127.0.0.1:{to}", "X-Forwarded-For": "192.0.2.7"}
            with closing(HTTPConnection("127.0.0.1", to)) as console:
                console.request(self.command, self.path, body, headers)
                response = console.getresponse()
                self.send_response_only(response.status)
                for name, value in response.getheaders():
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write(response.read())

        do_POST = do_GET

    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    certificate.configure_cert(context)
    with ThreadingHTTPServer(("127.0.0.1", port), Forward) as server:
        server.socket = context.wrap_socket(server.socket, server_side=True, do_handshake_on_connect=False)
        Thread(target=server.serve_forever, daemon=True).start()
        yield
        server.shutdown()


@pytest.mark.parametrize("behind_a_proxy", [False, True])
def test_sign_in_watch_be_refused_and_sign(site, browser, behind_a_proxy):
    certificate, port, inner = trustme.CA().issue_cert("localhost"), free_port(), free_port()
    certificate.private_key_and_cert_chain_pem.write_to_path(site.folder / "tls.pem")
    if behind_a_proxy:
        site.edit("", f'[console]\nlisten = "127.0.0.1:{inner}"\nproxy = true\nhosts = ["localhost"]\n')
    else:
        site.edit("", f'[console]\nlisten = "127.0.0.1:{port}"\ncertificate = "tls.pem"\n')
    site.add_accounts()
    in_front = proxy(certificate, port, inner) if behind_a_proxy else nullcontext()
    with site.serving() as service, in_front, browser.new_context(ignore_https_errors=True) as context:
        assert service.console_is_up.wait(20)
        page = context.new_page()
        sign_in(page, f"https://localhost:{port}/", "qa")
        assert [cookie["secure"] for cookie in context.cookies()] == [True]
        site.drop("DROPS_B1_1")
        expect(page.locator(".latest .word")).to_have_text("PASS")
        go(page, "DROPS B1")
        sign(page, "It is in order", "a wrong password", fill(page, "Review"))
        expect(page.get_by_role("textbox", name="Reason")).to_have_value("It is in order")
        sign(page, "It is in order")
        expect(page.get_by_role("status")).to_have_text("Signed. The batch is PASS.")
        assert page.url == f"https://localhost:{port}/batches/1"
    address = site.lab.db.value("SELECT detail FROM audit WHERE action = 'signed in'")
    assert address == ("192.0.2.7" if behind_a_proxy else "127.0.0.1")
