"""Building, activating and checking a site's calibrations."""
