import socket
import ssl
import urllib.request

import trustme

from tests.support.mail_server import free_port
from tests.support.site import eventually


def test_tls_and_a_slow_client_does_not_delay_scoring(site):
    authority, port, context = trustme.CA(), free_port(), ssl.create_default_context()
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(site.folder / "tls.pem")
    authority.configure_trust(context)
    site.edit("", f'[console]\nlisten = "127.0.0.1:{port}"\ncertificate = "tls.pem"\n')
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
