"""Random lab histories, played through the real `lab` functions and held against a ledger."""
