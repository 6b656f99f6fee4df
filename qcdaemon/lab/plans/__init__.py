"""The guided path from a plan of samples to a calibration that can be submitted."""
