from qcdaemon.formats.references import read_references


def test_over_never_becomes_a_number(data):
    as_iron = (data / "aas" / "agilent_flame_OVER.prn").read_bytes().replace(b": Au ", b": Fe ")
    rows = read_references(as_iron, "a.prn").rows
    assert [(row.name, row.assay.value) for row in rows if row.assay] == [("DU-0002", 1.5), ("DU-0001", 2)]
    assert sum('"OVER" is not a number' in row.note for row in rows) == 6


def test_real_iron_rows_give_their_values_unless_flagged(data):
    rows = read_references((data / "aas" / "varian_vistapro_icp.csv").read_bytes(), "a.csv").rows
    first = next(row.assay for row in rows if row.assay)
    assert (first.sample_id, first.value, first.unit, first.dilution) == ("A00035524001*Bank2", 0.0259328, "mg/L", 1)
    assert any('flagged it "uv"' in row.note for row in rows)
