import ssl

import pytest
import trustme
from aiosmtpd.smtp import AuthResult

from tests.support.mail_server import MailServer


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
    mailing.wait(minutes=1)
    mailing.work()
    (first_to, first), (second_to, second) = mail_server.received[:2]
    assert (first_to, second_to) == (["manager@example.org"], ["qa@example.org"])
    assert first["Message-ID"] == second["Message-ID"]


def test_fixing_a_mistyped_address_redirects_what_is_waiting(mailing, mail_server):
    mail_server.refused_addresses.add("manager@example.org")
    mailing.measure("DROPS_B1_1")
    mailing.edit('\nreports_to = ["manager@', '\nreports_to = ["head@')
    mailing.work()
    assert mail_server.received[0][0] == ["head@example.org"] and mailing.records("status")[0]["unsent_mail"] == 0


def test_one_undeliverable_mail_does_not_block_the_rest(mailing, mail_server):
    mail_server.refused_subjects.add("B1")
    mailing.drop("DROPS_B1_1")
    mailing.measure("DROPS_B2_1")
    assert [subject[:14] for subject in mail_server.subjects] == ["PASS: DROPS B2"]


@pytest.mark.parametrize("security", ["starttls", "tls"])
def test_tls_checks_the_certificate_before_the_password_is_sent(site, tmp_path, security):
    authority, context, logins = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH), []
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.cert_pem.write_to_path(site.folder / "ca.pem")
    (site.folder / "password").write_text("s3cret\n")

    def authenticate(server, session, envelope, mechanism, login):
        logins.append(login.password)
        return AuthResult(success=True)

    tls = {"tls_context": context} if security == "starttls" else {"ssl_context": context, "auth_require_tls": False}
    server = MailServer(authenticator=authenticate, **tls)
    server.start()
    try:
        site.edit("", server.settings(security, 'user = "qc"\npassword_file = "password"'))
        site.measure("DROPS_B1_1")
        assert "CERTIFICATE_VERIFY_FAILED" in site.records("status")[0]["problems"][0] and not logins
        site.edit("", 'ca_file = "ca.pem"')
        site.work()
        assert (logins, len(server.received)) == ([b"s3cret"], 1)
    finally:
        server.stop()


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
