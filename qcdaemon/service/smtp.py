"""A connection to the mail server, signed in with a password or with OAuth."""

import smtplib
import ssl
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import lru_cache

from qcdaemon.config import Email, OAuth
from qcdaemon.records.errors import Refusal
from qcdaemon.store.outbox import Parking

ACCEPTING_SECONDS = 600  # for the reply to a whole message. Giving up sooner sends it twice (RFC 5321, 4.5.3.2.6).
_TOKEN_MARGIN_SECONDS = 120
_TOO_LARGE = 552


class ServerUnreachable(Refusal):
    """No mail can be sent just now, through no fault of any one mail."""


class LoginRefused(ServerUnreachable):
    """Trying again soon could lock the account."""


@dataclass(frozen=True)
class Reply:
    """Why a recipient did not get a mail."""

    text: str
    parking: Parking | None = None  # what was refused for good, if anything was


class _Patient(smtplib.SMTP):
    def data(self, msg: bytes | str) -> tuple[int, bytes]:  # type: ignore[override]
        assert self.sock
        self.sock.settimeout(ACCEPTING_SECONDS)
        try:
            return super().data(msg)
        finally:
            if self.sock:
                self.sock.settimeout(self.timeout)


class _PatientInTls(_Patient, smtplib.SMTP_SSL):
    pass


@contextmanager
def connected(email: Email) -> Iterator[smtplib.SMTP]:
    server: smtplib.SMTP | None = None
    try:
        try:
            # Without a context of our own, smtplib checks no certificate.
            context = ssl.create_default_context(cafile=email.ca_file) if email.security != "none" else None
            if email.security == "tls":
                server = _PatientInTls(email.host, email.port, timeout=email.timeout_seconds, context=context)
            else:
                server = _Patient(email.host, email.port, timeout=email.timeout_seconds)
            if email.security == "starttls":
                server.starttls(context=context)
            server.ehlo_or_helo_if_needed()
            if email.user:
                try:
                    _log_in(server, email, email.user)
                except smtplib.SMTPServerDisconnected:
                    raise LoginRefused(f"the mail server {email.host} hangs up at the login of {email.user}") from None
        except UnicodeError:  # its message would quote part of the password
            raise ServerUnreachable("the mail host, user and password must be plain ASCII") from None
        except smtplib.SMTPAuthenticationError as error:
            _token.cache_clear()
            reply = _reply(error.smtp_code, error.smtp_error, Parking.ADDRESS).text
            raise LoginRefused(f"the mail server {email.host} refuses the login of {email.user} ({reply})") from None
        except LoginRefused:
            raise
        except (OSError, Refusal) as error:
            raise ServerUnreachable(f"cannot use the mail server {email.host}:{email.port} ({error})") from None
        yield server
        with suppress(OSError):
            server.quit()
    finally:
        if server:
            server.close()


def send_message(server: smtplib.SMTP, sender: str, recipients: list[str], message: bytes) -> dict[str, Reply]:
    """Returns a reply for each recipient who did not get it."""
    try:
        refused = server.sendmail(sender, recipients, message)
    except smtplib.SMTPRecipientsRefused as error:
        # A server that hangs up part-way reports only some recipients, yet none has the mail.
        refused = dict.fromkeys(recipients, (421, b"the server hung up")) | error.recipients
    except smtplib.SMTPResponseException as error:
        is_of_sender = isinstance(error, smtplib.SMTPSenderRefused) and error.smtp_code != _TOO_LARGE
        what = Parking.ADDRESS if is_of_sender else Parking.MESSAGE
        return dict.fromkeys(recipients, _reply(error.smtp_code, error.smtp_error, what))
    return {to: _reply(code, text, Parking.ADDRESS) for to, (code, text) in refused.items()}


def _reply(code: int, text: bytes | str, what: Parking) -> Reply:
    """RFC 5321 makes 5xx permanent."""
    said = text.decode(errors="replace") if isinstance(text, bytes) else text
    return Reply(f"{code} {' '.join(said.split())}"[:300], what if code >= 500 else None)


def _log_in(server: smtplib.SMTP, email: Email, user: str) -> None:
    if email.oauth:
        answer = f"user={user}\1auth=Bearer {_access_token(email, email.oauth)}\1\1"
        server.auth("XOAUTH2", lambda challenge=None: "" if challenge else answer)  # a challenge is the error
        return
    offered = server.esmtp_features.get("auth", "").upper().split()
    if known := [mechanism for mechanism in ("PLAIN", "LOGIN") if mechanism in offered]:
        server.esmtp_features["auth"] = known[0]  # smtplib would try a wrong password with each in turn
    server.login(user, email.password())


def _access_token(email: Email, oauth: OAuth) -> str:
    arguments = (oauth, email.password(), str(email.ca_file or ""), email.timeout_seconds)
    if time.monotonic() > _token(*arguments)[1]:
        _token.cache_clear()
    return _token(*arguments)[0]


@lru_cache(maxsize=1)
def _token(oauth: OAuth, secret: str, ca_file: str, timeout: float) -> tuple[str, float]:
    """With the time until which it can be used."""
    from authlib.common.errors import AuthlibBaseError
    from authlib.integrations.requests_client import OAuth2Session

    method = "client_secret_post"  # as Microsoft documents it
    try:
        with OAuth2Session(oauth.client_id, secret, method, scope=oauth.scope) as session:
            token = session.fetch_token(
                oauth.token_url, grant_type="client_credentials", verify=ca_file or True, timeout=timeout
            )
    except AuthlibBaseError as error:
        raise LoginRefused(f"{oauth.token_url} gives no token ({str(error)[:300]})") from None
    if "access_token" not in token:
        raise LoginRefused(f"{oauth.token_url} answers with no token")
    return token["access_token"], time.monotonic() + float(token.get("expires_in", 600)) - _TOKEN_MARGIN_SECONDS
