"""Bytes to spectra and tables."""
