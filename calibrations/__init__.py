"""The shipped recipes, and one example calibration made from simulated spectra."""
