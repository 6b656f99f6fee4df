import base64
import json
import ssl
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Thread
from urllib.parse import parse_qsl

import pytest
import trustme
from aiosmtpd.smtp import AuthResult

from qcdaemon.service.sending import send_pending
from qcdaemon.service.smtp import LoginRefused
from tests.support.mail_server import MailServer

LOGIN = 'user = "qc"\npassword_file = "password"'


def test_mail_waits_while_the_server_is_down(mailing, mail_server):
    mail_server.stop()
    mailing.drop("DROPS_B1_1")
    (status,) = mailing.records("run", "--once")
    assert (status["unsent_mail"], status["healthy"]) == (1, False)
    mail_server.start()
    (status,) = mailing.records("run", "--once")
    assert (status["unsent_mail"], status["healthy"]) == (0, True) and mail_server.subjects[0].startswith("PASS")


def test_a_refused_recipient_is_retried_alone_with_the_same_message_id(mailing, mail_server):
    mail_server.refused_addresses.add("qa@example.org")
    mailing.measure("DROPS_B1_1", percent=90)
    mail_server.refused_addresses.clear()
    mailing.command("retry-mail")
    (first_to, first), (second_to, second) = mail_server.received[:2]
    assert (first_to, second_to) == (["manager@example.org"], ["qa@example.org"])
    assert first["Message-ID"] == second["Message-ID"]


def test_fixing_a_mistyped_address_redirects_what_is_waiting(mailing, mail_server):
    mail_server.refused_addresses.add("manager@example.org")
    mailing.measure("DROPS_B1_1")
    mailing.edit('\nreports_to = ["manager@', '\nreports_to = ["head@')
    mailing.work()
    assert mail_server.received[-1][0] == ["head@example.org"] and mailing.records("status")[0]["unsent_mail"] == 0


def test_one_undeliverable_mail_does_not_block_the_rest(mailing, mail_server):
    mail_server.refused_subjects.add("B1")
    mailing.drop("DROPS_B1_1")
    mailing.measure("DROPS_B2_1")
    assert [subject[:14] for subject in mail_server.subjects] == ["PASS: DROPS B2"]


@pytest.fixture
def tls(site):
    """For a server on loopback. Its authority is in ca.pem, and the site's password is s3cret."""
    authority, context = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.cert_pem.write_to_path(site.folder / "ca.pem")
    (site.folder / "password").write_text("s3cret\n")
    return context


def accepting(password, logins):
    def authenticate(server, session, envelope, mechanism, login):
        logins.append(login.password)
        return AuthResult(success=login.password == password, handled=False)

    return authenticate


@pytest.mark.parametrize("security", ["starttls", "tls"])
def test_tls_checks_the_certificate_before_the_password_is_sent(site, tls, security):
    logins = []
    options = {"tls_context": tls} if security == "starttls" else {"ssl_context": tls, "auth_require_tls": False}
    with MailServer(authenticator=accepting(b"s3cret", logins), **options) as server:
        site.edit("", server.settings(security, LOGIN))
        site.measure("DROPS_B1_1")
        assert "CERTIFICATE_VERIFY_FAILED" in site.records("status")[0]["problems"][0] and not logins
        site.edit("", 'ca_file = "ca.pem"')
        site.work()
        assert (logins, len(server.received)) == ([b"s3cret"], 1)


def test_a_wrong_password_is_tried_seldom_and_a_new_one_at_once(site, tls):
    logins = []
    with MailServer(authenticator=accepting(b"renewed", logins), tls_context=tls) as server:
        site.edit("", server.settings("starttls", f'{LOGIN}\nca_file = "ca.pem"'))
        site.measure("DROPS_B1_1")
        for _ in range(24 * 12):
            site.wait(minutes=5)
            with pytest.raises(LoginRefused):
                send_pending(site.lab, site.now)
        assert len(logins) == 8 and "the next try is at" in site.records("status")[0]["problems"][0]
        (site.folder / "password").write_text("renewed")
        site.work()
        assert len(server.received) == 1 and site.records("status")[0]["healthy"]


class OAuthMailServer(MailServer):
    async def auth_XOAUTH2(self, server, arguments):
        is_right = base64.b64decode(arguments[1]) == b"user=qc\1auth=Bearer token 1\1\1"
        return AuthResult(success=is_right, handled=False)


@contextmanager
def token_server(tls, requests):
    class Tokens(BaseHTTPRequestHandler):
        def do_POST(self):
            requests.append(dict(parse_qsl(self.rfile.read(int(self.headers["Content-Length"])).decode())))
            is_right = requests[-1]["client_secret"] == "renewed"
            token = {"access_token": "token 1", "token_type": "Bearer", "expires_in": 3599}
            body = json.dumps(token if is_right else {"error": "invalid_client", "error_description": "It expired."})
            self.send_response(200 if is_right else 401)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body.encode())

    with HTTPServer(("127.0.0.1", 0), Tokens) as server:
        server.socket = tls.wrap_socket(server.socket, server_side=True)
        Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield f"https://127.0.0.1:{server.server_port}/token"
        server.shutdown()


def test_oauth_gets_one_token_for_many_mails_and_waits_after_a_refusal(site, tls, monkeypatch):
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    requests = []
    with OAuthMailServer(tls_context=tls, auth_required=True) as server, token_server(tls, requests) as url:
        site.edit("", server.settings("starttls", f'{LOGIN}\noauth = {{ token_url = "{url}", client_id = "app" }}'))
        site.edit("", 'ca_file = "ca.pem"')
        site.measure("DROPS_B1_1")
        site.work()
        assert len(requests) == 1 and "It expired." in site.records("status")[0]["problems"][0]
        (site.folder / "password").write_text("renewed")
        site.measure("DROPS_B2_1")
        site.measure("DROPS_B3_1")
    scope = "https://outlook.office365.com/.default"
    assert requests[1:] == [
        {"grant_type": "client_credentials", "client_id": "app", "client_secret": "renewed", "scope": scope}
    ]
    assert len(server.received) == 3


def test_a_refused_address_is_parked_until_it_takes_a_mail(mailing, mail_server):
    mail_server.refused_addresses.add("manager@example.org")
    mailing.measure("DROPS_B1_1")
    mailing.measure("DROPS_B2_1")
    mailing.wait(days=1)
    mailing.work()
    assert len(mail_server.tried) == 2
    assert "2 mails for manager@example.org: 550 no such user" in mailing.records("status")[0]["problems"][0]
    mail_server.refused_addresses.clear()
    mailing.measure("DROPS_B3_1")
    assert len(mail_server.received) == 3 and mailing.records("status")[0]["healthy"]


def test_a_message_that_is_refused_for_good_is_not_tried_with_every_other(mailing, mail_server):
    mail_server.refusal = "554 no attachments"
    mail_server.refused_subjects.add("B1")
    for batch in ("B1", "B2", "B3"):
        mailing.measure(f"DROPS_{batch}_1")
    assert len(mail_server.tried) == 3 and "554 no attachments" in mailing.records("status")[0]["problems"][0]


def test_urgent_mail_goes_first_and_new_mail_before_retries(mailing, mail_server):
    mail_server.refused_subjects.add("OLD")
    mailing.measure("DROPS_OLD_1")
    mail_server.stop()
    mailing.measure("DROPS_B1_1")
    mailing.drop("DROPS_B2_1")
    mailing.measure("DROPS_B3_1", percent=90)
    published = [row[0].split()[2] for row in mailing.lab.db.rows("SELECT subject FROM mail ORDER BY id")]
    assert published == ["OLD,", "B1,", "B3,", "B2,"]
    mail_server.refused_subjects.clear()
    mail_server.start()
    mailing.work()
    assert [subject.split()[2] for subject in mail_server.subjects] == ["B3,", "B1,", "B2,", "OLD,"]


def test_a_server_that_is_slow_to_accept_gets_one_copy(site, mail_server):
    site.edit("", mail_server.settings(extra="timeout_seconds = 0.3"))
    mail_server.seconds_to_accept = 0.6
    site.measure("DROPS_B1_1")
    assert len(mail_server.received) == 1 and not site.records("status")[0]["unsent_mail"]


def test_the_test_mail_has_a_real_attachment(mailing, mail_server):
    mailing.command("doctor", "--mail")
    (attachment,) = mail_server.received[0][1].iter_attachments()
    assert attachment.get_filename() == "test-report.html" and "can reach you" in attachment.get_content()


def test_a_delayed_pass_never_arrives_after_its_oos(mailing, mail_server):
    mail_server.refused_subjects.add("PASS")
    mailing.measure("DROPS_B1_1")
    mailing.measure("DROPS_B1_2", percent=90)
    mail_server.refused_subjects.clear()
    mailing.wait(hours=1)
    mailing.work()
    assert [subject[:3] for subject in mail_server.subjects] == ["OOS"] and not mailing.records("status")[0][
        "unsent_mail"
    ]


def test_a_new_recipient_never_gets_only_an_outdated_pass(mailing, mail_server):
    mail_server.refused_subjects.add("PASS")
    mailing.measure("DROPS_B1_1")
    mailing.measure("DROPS_B1_2", percent=85)
    mail_server.refused_subjects.clear()
    mailing.edit('\nreports_to = ["', '\nreports_to = ["new@example.org", "')
    mailing.wait(hours=1)
    mailing.work()
    assert [subject[:3] for subject in mail_server.subjects if "DROPS" in subject] == ["OOS"]


def test_a_pass_is_not_sent_while_its_oos_waits(mailing, mail_server):
    mail_server.refused_subjects |= {"PASS", "OOS"}
    mailing.measure("DROPS_B1_1")
    mailing.measure("DROPS_B1_2", percent=85)
    mail_server.refused_subjects.remove("PASS")
    mailing.wait(hours=1)
    mailing.work()
    assert not any(subject.startswith("PASS") for subject in mail_server.subjects)


@pytest.mark.parametrize("recovers", ["qa@example.org", "manager@example.org"])
def test_each_refused_address_is_shown_and_gets_its_mail_when_it_recovers(mailing, mail_server, recovers):
    mail_server.refused_addresses |= {"qa@example.org", "manager@example.org"}
    mailing.measure("DROPS_B1_1", percent=85)
    assert f"for {recovers}: 550" in mailing.records("status")[0]["problems"][0]
    mail_server.refused_addresses.remove(recovers)
    mailing.measure("DROPS_B2_1", percent=85)
    assert any(recovers in to and "OOS: DROPS B1" in mail["Subject"] for to, mail in mail_server.received)


def test_a_server_that_hangs_up_at_the_login_is_not_tried_again_at_once(site, tls):
    logins = []

    def hang_up(server, *_):
        logins.append(server.transport.close())
        return AuthResult(success=False, handled=True)

    with MailServer(authenticator=hang_up, tls_context=tls) as server:
        site.edit("", server.settings("starttls", f'{LOGIN}\nca_file = "ca.pem"'))
        site.measure("DROPS_B1_1")
        site.wait(minutes=1)
        site.work()
    assert len(logins) == 1
