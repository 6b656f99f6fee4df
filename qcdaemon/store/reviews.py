"""Whether a judgement `j` has been reviewed, as SQL."""

from qcdaemon.store.signatures import IS_REVIEW


def _outcome(judgement: str) -> str:
    samples = (
        f"SELECT group_concat(json_extract(value, '$.result.text')) FROM json_each({judgement}.detail, '$.samples')"
    )
    settled = f"json_extract({judgement}.detail, '$.settled')"
    return f"({judgement}.verdict, {judgement}.result, {judgement}.doubts, {settled}, ({samples}))"


# A review holds only while every revision since the one that its signer saw has had the same outcome.
REVIEW = f"""SELECT max(s.id) FROM signature s
              WHERE s.test = j.test AND s.entry <= j.entry AND {IS_REVIEW} AND NOT EXISTS (
                  SELECT 1 FROM judgement o WHERE o.test = j.test AND o.issued AND o.id <= j.id
                  AND o.revision >= s.revision AND {_outcome("o")} IS NOT {_outcome("j")})"""
AWAITS_REVIEW = f"j.revision > 0 AND ({REVIEW}) IS NULL"
