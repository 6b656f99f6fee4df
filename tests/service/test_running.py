import shutil

from tests.support import sets
from tests.support.processes import running
from tests.support.site import command, eventually

SOIL_SITE = """
[[instrument]]
name = "alpha"
folder = "inbox"
names = "{batch}_soil_cal"
product = "SOIL"
quiet_seconds = 0.3

[[product]]
code = "SOIL"
calibration = "soil"
label_claim = "15 g/kg"
basis = "Fe"
dilution = 1
limits = ["4.0 g/kg", "35.0 g/kg"]
rsd_percent = 50
"""


def test_real_files_from_calibration_to_the_managers_mail(data, bare_site, mail_server):
    site, soil, qcal = bare_site, data / "sets" / "soil_iron", bare_site.folder / "soil.qcal"
    site.config.write_text(SOIL_SITE + mail_server.settings())
    (recipe := site.folder / "soil.toml").write_text("[[pipeline]]\nregions = [[1500, 900]]")
    command("calibrate", soil / "spectra", soil / "reference.csv", "--unit", "g/kg", "--out", qcal, "--recipe", recipe)
    site.command(
        "activate",
        qcal,
        "--name",
        "soil",
        "--reason",
        "soils have no excipients",
        "--waive",
        "specificity",
        "--waive",
        "control",
    )
    tests = {
        name: float(row["value"]) for name, row in sets.reference(data, "soil_iron").items() if row["split"] == "test"
    }
    with running(site):
        eventually(lambda: site.records("status")[0]["running"])
        for name in tests:
            for path in (soil / "spectra").glob(f"{name}.*"):
                shutil.copy(path, site.inbox)
        eventually(lambda: len(mail_server.received) == 19)
    errors = [float(line["result"]) - tests[f"{line['batch']}_soil_cal"] for line in site.records("batches")]
    assert len(errors) == 19 and (sum(error**2 for error in errors) / 19) ** 0.5 < 1.99
    assert site.records("status")[0]["spectra"] == 57


def test_the_running_service_applies_settings_and_a_calibration(bare_site, qcal):
    with bare_site.serving():
        bare_site.drop("DRP_B1_1")
        eventually(lambda: len(bare_site.held) == 3)
        bare_site.edit('names = "{product}_{batch}_{sample}"', 'product = "DROPS"\nnames = "DRP_{batch}_{sample}"')
        eventually(lambda: all("no active calibration" in cause for cause in bare_site.held.values()))
        bare_site.activate(qcal)
        eventually(lambda: any(subject.startswith("PASS: DROPS B1") for subject in bare_site.subjects))


def test_one_service_to_a_site_and_it_stops_twice(site):
    with site.serving() as service:
        assert "another qcdaemon" in site.command("run", "--once", code=1).stderr
        service.stop()
    site.command("run", "--once")


def test_the_export_folder_is_never_written_to(site):
    site.drop("DROPS_B1_1")
    site.drop("misnamed")
    before = {path: path.stat().st_mtime_ns for path in (site.inbox, *site.inbox.iterdir())}
    site.command("run", "--once")
    assert {path: path.stat().st_mtime_ns for path in (site.inbox, *site.inbox.iterdir())} == before
