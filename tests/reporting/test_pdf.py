import io

import pytest
from pypdf import PdfReader

from qcdaemon.console.app import create_app
from qcdaemon.lab.outgoing.health import PDF, faults
from qcdaemon.reporting import pdf
from tests.support.console import Visitor


def text_of(data):
    return " ".join(" ".join(page.extract_text() for page in PdfReader(io.BytesIO(data)).pages).split())


def mailed(site, server, attach):
    site.edit("", server.settings(extra=f'attach = "{attach}"'))
    site.measure("DROPS_B1_1")
    ((_, message),) = server.received
    return message.get_body(("plain",)).get_content(), list(message.iter_attachments())


def test_any_revision_is_a_pdf_with_every_column(site, tmp_path):
    site.measure("DROPS_B1_1")
    site.upload(("DROPS_B1_1", 90))
    site.command("report", "DROPS", "B1", "--out", tmp_path / "a.pdf")
    text = text_of((tmp_path / "a.pdf").read_bytes())
    assert all(words in text for words in ("OOS: DROPS B1", "Revision 2", "On the crystal", "Page 1 of"))
    assert "The latest is 2" in site.command("report", "DROPS", "B1", "--revision", 3, "--out", "a.pdf", code=1).output

    site.edit("", "[console]\n")
    site.add_accounts()
    visitor = Visitor(create_app(site.lab.settings), "viewer")
    assert "/batches/1/revisions/1.pdf" in visitor.get("/batches/1").text
    text = text_of(visitor.get("/batches/1/revisions/1.pdf").data)
    assert "PASS" in text and "OOS" not in text


def test_nothing_that_a_page_names_is_fetched(tmp_path):
    (tmp_path / "a.css").write_text('p::after { content: "fetched" }')
    page = f'<link rel="stylesheet" href="{(tmp_path / "a.css").as_uri()}"><p>Plain</p>'
    assert text_of(pdf.as_pdf(page.encode())) == "Plain"


def test_a_mail_can_attach_a_pdf(site, mail_server):
    body, (attached,) = mailed(site, mail_server, "pdf")
    assert (attached.get_filename(), attached.get_content_type()) == ("DROPS_B1_test1_rev1.pdf", "application/pdf")
    assert "PASS" in text_of(attached.get_content()) and "is attached" in body and site.report("B1").exists()


def test_a_mail_can_attach_nothing(site, mail_server):
    body, attached = mailed(site, mail_server, "none")
    assert not attached and "is in the reports folder" in body and site.report("B1").exists()


@pytest.mark.parametrize("program", ["import os; os._exit(9)", "import time; time.sleep(60)"])
def test_a_mail_goes_though_its_pdf_fails(site, mail_server, monkeypatch, tmp_path, program):
    (tmp_path / "drawing.py").write_text(program)
    monkeypatch.setattr(pdf, "_DRAWING", tmp_path / "drawing.py")
    monkeypatch.setattr(pdf, "MOST_SECONDS", 0.2)
    body, attached = mailed(site, mail_server, "pdf")
    assert not attached and "is attached" not in body and "no attachment" in faults(site.lab)[PDF]


def test_without_the_extra_mails_go_and_doctor_says_what_to_install(site, mail_server, monkeypatch):
    monkeypatch.setattr(pdf, "find_spec", lambda name: None)
    assert not mailed(site, mail_server, "pdf")[1]
    assert "qcdaemon[pdf]" in site.command("doctor", code=1).output
