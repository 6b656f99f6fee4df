"""A site's settings: qcdaemon.toml."""

import os
import re
import socket
from collections import Counter
from collections.abc import Iterable
from datetime import date
from fnmatch import fnmatchcase
from functools import cached_property
from itertools import combinations
from pathlib import Path
from typing import Annotated, Literal, Self
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from pydantic import AfterValidator, Field, StringConstraints, ValidationInfo, field_validator, model_validator

from qcdaemon.formats.layouts import Layout
from qcdaemon.formats.names import DEFAULT_PATTERN, compile_pattern, read_name
from qcdaemon.formats.settings import Section, read_settings
from qcdaemon.quality.agreement import default_margin
from qcdaemon.quality.limits import limits_of
from qcdaemon.records.batches import SampleName, Specification
from qcdaemon.records.controls import CONTROL
from qcdaemon.records.errors import Refusal
from qcdaemon.records.reports import Audience
from qcdaemon.records.spectra import id_key

PASSWORD_VARIABLE = "QCDAEMON_SMTP_PASSWORD"
_DAY = "(?:mon|tues?|wed(?:nes)?|thu(?:rs?)?|fri|sat(?:ur)?|sun)(?:day)?s?"


def _beside_the_file(path: Path, info: ValidationInfo) -> Path:
    return Path(os.path.normpath((info.context or Path()) / path))


def _address(text: str) -> str:
    if not re.fullmatch(r"[\w.!#$%&'*+/=?^`{|}~-]+@[A-Za-z0-9.-]+", text, re.ASCII):
        raise Refusal("give one plain address, such as qc@example.org.")
    return text


Place = Annotated[Path, AfterValidator(_beside_the_file)]
Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=200)]
Address = Annotated[Text, AfterValidator(_address)]


class Site(Section):
    name: Text = "QC laboratory"
    timezone: str = "UTC"
    data: Place = Field(Path("data"), validate_default=True)
    reports: Place = Field(Path("reports"), validate_default=True)
    incomplete_hours: float = Field(8, ge=0, le=24 * 365)
    simulated: bool = False  # marks every report and mail, and allows calibrations made from simulated spectra
    small_lab: bool = False  # an admin may also sign as QA, and a person for a batch that they measured

    @field_validator("timezone")
    @classmethod
    def _known_zone(cls, name: str) -> str:
        try:
            ZoneInfo(name)
        except (ZoneInfoNotFoundError, ValueError, OSError):
            raise Refusal(f'"{name}" is not a time zone. Use a name such as "Europe/Berlin".') from None
        return name

    @property
    def zone(self) -> ZoneInfo:
        return ZoneInfo(self.timezone)


class Instrument(Section):
    name: Text
    folder: Place
    names: Text = DEFAULT_PATTERN
    product: Text | None = None
    quiet_seconds: float = Field(3, ge=0, le=3600)
    background_hours: float = Field(8, gt=0, le=1e6)
    control_hours: float = Field(12, gt=0, le=24 * 14)
    since: date | None = None
    ignore: tuple[str, ...] = ()

    @model_validator(mode="after")
    def _one_source_of_product(self) -> Self:
        if ("product" in compile_pattern(self.names).groupindex) == bool(self.product):
            raise Refusal("give either {product} in `names` or a `product` setting.")
        return self

    def read_name(self, sample_id: str) -> SampleName | None:
        return read_name(sample_id, self.names, self.product)

    def measures(self, product: str) -> bool:
        return self.product is None or id_key(self.product) == id_key(product)

    def ignores(self, path: str) -> bool:
        """A pattern with a slash is for the path below the folder; any other is for the file's own name."""
        whole, name = path.lower(), path.lower().rpartition("/")[2]
        return any(fnmatchcase(whole if "/" in pattern else name, pattern.lower()) for pattern in self.ignore)


class Product(Section):
    code: Annotated[Text, StringConstraints(pattern="^[^_]+$")]
    name: Text | None = None
    calibration: Text
    label_claim: Text
    basis: Literal["Fe", "FeSO4.7H2O", "FeSO4"]
    dilution: float = Field(ge=1e-3, le=1e9)
    limits: tuple[Text, Text]
    samples: int = Field(Specification.samples, ge=1, le=100)
    replicates: int = Field(Specification.replicates, ge=1, le=100)
    rsd_percent: float = Field(Specification.rsd_percent, gt=0)
    retest_days: float = Field(Specification.retest_days, gt=0, le=36500)

    aas_dilution: float | None = Field(default=None, ge=1e-3, le=1e12)  # for AAS files that give none

    @model_validator(mode="after")
    def _limits_make_sense(self) -> Self:
        if id_key(self.code) == CONTROL:
            raise Refusal(f"the code {CONTROL} is kept for control lots. Give the product another.")
        limits_of(self.specification)
        return self

    @property
    def specification(self) -> Specification:
        return Specification(name=self.name or self.code, **self.model_dump(exclude={"name", "aas_dilution"}))


class OAuth(Section):
    """Client credentials. The client's secret takes the place of the password."""

    token_url: Annotated[str, StringConstraints(pattern=r"^https://\S+$")]
    client_id: Text
    scope: Text = "https://outlook.office365.com/.default"


class Email(Section):
    host: Text
    port: int = Field(587, ge=1, le=65535)
    security: Literal["starttls", "tls", "none"] = "starttls"
    ca_file: Place | None = None
    user: Text | None = None
    password_file: Place | None = None
    oauth: OAuth | None = None
    timeout_seconds: float = Field(20, gt=0, le=600)
    sender: Address
    reports_to: tuple[Address, ...] = Field(min_length=1)
    alerts_to: tuple[Address, ...] = ()
    attach: Literal["html", "pdf", "none"] = "html"

    @model_validator(mode="after")
    def _no_password_in_the_clear(self) -> Self:
        if self.user and self.security == "none":
            raise Refusal('a `user` needs security = "starttls" or "tls", or its password would travel unencrypted.')
        if self.oauth and not self.user:
            raise Refusal("[email.oauth] needs a `user`: the mailbox that sends.")
        return self

    def recipients(self, audience: Audience) -> list[str]:
        alerts = self.alerts_to or self.reports_to
        chosen = {Audience.REPORTS: self.reports_to, Audience.ALERTS: alerts, Audience.BOTH: self.reports_to + alerts}
        return list(dict.fromkeys(chosen[audience]))

    def password(self) -> str:
        if self.password_file:
            return self.password_file.read_text(encoding="utf-8-sig").strip("\r\n")
        if PASSWORD_VARIABLE not in os.environ:
            raise Refusal(f"email.user needs a password. Set email.password_file, or {PASSWORD_VARIABLE}.")
        return os.environ[PASSWORD_VARIABLE]


def read_schedule(text: str) -> tuple[str, int, int]:
    """The days as APScheduler names them, the hour and the minute."""
    found = re.fullmatch(rf"(daily|{_DAY}(?:, ?{_DAY})*) +([01]?\d|2[0-3]):([0-5]\d)", text.strip().lower())
    if not found:
        raise Refusal('write a schedule as "mon 06:00", "mon,thu 06:00" or "daily 06:00".')
    days = "*" if found[1] == "daily" else ",".join(day.strip()[:3] for day in found[1].split(","))
    return days, int(found[2]), int(found[3])


def _schedule(text: str) -> str:
    read_schedule(text)
    return text


Schedule = Annotated[str, AfterValidator(_schedule)]


class Checks(Section):
    folder: Place | None = None
    schedule: Schedule = "mon 06:00"
    digest: Schedule = "mon 07:00"
    margin_percent: float | None = Field(default=None, gt=0, le=100)
    layout: tuple[Layout, ...] = ()


class Backup(Section):
    folder: Place
    schedule: Schedule = "daily 02:00"
    keep: int = Field(default=14, ge=1)


class Lims(Section):
    folder: Place


class Console(Section):
    listen: str = "127.0.0.1:8470"
    certificate: Place | None = None
    key: Place | None = None
    proxy: bool = False  # a reverse proxy in front provides TLS, and sets the X-Forwarded headers
    hosts: tuple[Text, ...] = ()  # the names by which browsers reach it
    idle_minutes: float = Field(default=15, gt=0, le=24 * 60)

    @model_validator(mode="after")
    def _safe_to_listen(self) -> Self:
        if not re.fullmatch(r"([\w.-]+|\[[\da-fA-F:]+\]):\d{1,5}", self.listen) or not 0 < self.address[1] < 2**16:
            raise Refusal('write `listen` as an address and a port, such as "127.0.0.1:8470".')
        if not (self._is_loopback or self.is_encrypted):
            raise Refusal("beyond loopback, passwords need TLS. Set `certificate` and `key`, or `proxy = true`.")
        return self

    @property
    def address(self) -> tuple[str, int]:
        host, _, port = self.listen.rpartition(":")
        return host.strip("[]"), int(port)

    @property
    def is_encrypted(self) -> bool:
        return bool(self.certificate or self.proxy)

    @property
    def url(self) -> str:
        return f"{'https' if self.certificate else 'http'}://{self.listen}/"

    @property
    def link(self) -> str:
        """Its address, for mails."""
        host, _, port = self.listen.rpartition(":")
        if self.hosts:
            host = self.hosts[0]
        elif not self._is_loopback or self.proxy:
            host = socket.gethostname()
        if self.proxy:
            return f"https://{host}/"
        return f"{'https' if self.certificate else 'http'}://{host}:{port}/"

    @property
    def trusted_hosts(self) -> list[str] | None:
        """On plain loopback, a page that points its own name at this machine must not reach the console."""
        if self.is_encrypted and not self.hosts:
            return None
        return [*self.hosts, "localhost", "127.0.0.1", self.listen.rpartition(":")[0]]

    @property
    def _is_loopback(self) -> bool:
        return bool(re.fullmatch(r"localhost|::1|127(\.\d+){3}", self.address[0]))


class Settings(Section):
    site: Site = Field(default={}, validate_default=True)
    instrument: tuple[Instrument, ...] = Field(min_length=1)
    product: tuple[Product, ...] = Field(min_length=1)
    email: Email | None = None
    checks: Checks = Checks()
    console: Console | None = None
    backup: Backup | None = None
    lims: Lims | None = None

    @model_validator(mode="after")
    def _parts_agree(self) -> Self:
        for what, names in (
            ("product", [p.code for p in self.product]),
            ("instrument", [i.name for i in self.instrument]),
        ):
            if repeated := [name for name, count in Counter(map(id_key, names)).items() if count > 1]:
                raise Refusal(f"{what} {repeated[0]} is defined twice.")
        for instrument in self.instrument:
            if instrument.product and not self.specification(instrument.product):
                raise Refusal(
                    f"instrument {instrument.name} names the product {instrument.product}, which is not defined."
                )
        for watched in self.watched_folders:
            if any(own.is_relative_to(watched) for own in self.own_folders):
                raise Refusal(f"{watched} is only ever read, so data, reports and backups must be outside it.")
            if self.lims and self.lims.folder.is_relative_to(watched):
                raise Refusal(f"{watched} is only ever read, so the LIMS folder must be outside it.")
        for one, other in combinations(self.watched_folders, 2):
            if one.is_relative_to(other) or other.is_relative_to(one):
                raise Refusal(f"the watched folders {one} and {other} overlap. Give each its own.")
        return self

    @property
    def watched_folders(self) -> list[Path]:
        folders = [*(instrument.folder for instrument in self.instrument), self.checks.folder]
        return [folder for folder in folders if folder]

    @property
    def own_folders(self) -> list[Path]:
        return [self.site.data, self.site.reports, *([self.backup.folder] if self.backup else [])]

    @cached_property
    def specifications(self) -> dict[str, Specification]:
        return {id_key(product.code): product.specification for product in self.product}

    def specification(self, code: str) -> Specification | None:
        return self.specifications.get(id_key(code))

    def products_using(self, calibration: str) -> list[Specification]:
        return [
            product for product in self.specifications.values() if id_key(product.calibration) == id_key(calibration)
        ]

    def margin_for(self, products: Iterable[Specification]) -> float:
        """The bias that a check or a control tolerates, in percent: that of the tightest of these products."""
        return self.checks.margin_percent or min(default_margin(limits_of(product)) for product in products)

    def require_instrument(self, name: str) -> Instrument:
        for instrument in self.instrument:
            if id_key(instrument.name) == id_key(name):
                return instrument
        raise Refusal(
            f'there is no instrument "{name}". The settings name: {", ".join(i.name for i in self.instrument)}.'
        )

    def instrument_named(self, name: str) -> Instrument | None:
        return next((instrument for instrument in self.instrument if instrument.name == name), None)


def load_settings(path: Path) -> Settings:
    if not path.is_file():
        raise Refusal(f"{path}: no such settings file. Give --config FILE, or make a site with `qcdaemon init DIR`.")
    return read_settings(path, Settings)
