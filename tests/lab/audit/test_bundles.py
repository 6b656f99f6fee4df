import hashlib
import io
import json
import zipfile

from tests.support.site import records


def test_the_auditors_bundle_is_complete_and_reproduces_its_results(busy, tmp_path):
    busy.command("export", tmp_path / "b.zip", "--product", "DROPS", "--batch", "b1")
    bundle = zipfile.ZipFile(io.BytesIO((tmp_path / "b.zip").read_bytes()))
    bundle.extractall(tmp_path / "b")
    for digest, name in map(str.split, bundle.read("SHA256SUMS").decode().splitlines()):
        assert hashlib.sha256(bundle.read(name)).hexdigest() == digest
    rows = json.loads(bundle.read("records.json"))
    assert {"a bubble", "a lab error"} <= {signature["reason"] for signature in rows["signature"]}
    assert [name[:3] for name in bundle.namelist()].count("rep") == 3 and any(
        n.startswith("aas/") for n in bundle.namelist()
    )
    again = records("predict", *(tmp_path / "b").glob("calibrations/*.qcal"), tmp_path / "b" / "raw")
    assert [line["value"] for line in again] == [json.loads(result["prediction"])["value"] for result in rows["result"]]
