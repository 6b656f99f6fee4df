from tests.support.ordinary_days import ordinary_days


def test_good_batches_with_consecutive_numbers_get_no_doubt(bare_site, qcal):
    bare_site.activate(qcal, waive=())
    verdicts, doubts = ordinary_days(bare_site, 60)
    assert (verdicts, doubts) == ({"PASS": 60}, [])
