"""Spectra and AAS files coming in."""
