"""Arrays to arrays. Shapes use n spectra, p points, a components and f folds.

Whatever a prediction calls needs numpy alone; scipy is imported inside the functions that fit.
"""
