"""Iron assay by ATR-FTIR for a pharmaceutical QC lab."""
