"""Names of datasets and table columns that mean something to the pipeline."""

OBSERVED = "observed"
"""The held-out survey galaxies: the baseline of every comparison."""
TWINS = "twins"
"""Their smooth Sérsic twins, under the same IDs."""
SKY = "sky"
"""The fields of the sky library, in rejects. Findings about them are filed under `OBSERVED`."""

MEASURED = ("mag", "re_arcsec", "sersic_n")
"""Measured by the one fitter on every image; ``re_arcsec`` is the semi-major half-light radius."""
AXIS_RATIO = "axis_ratio"
"""Minor over major axis, from the same fit. A user's table of scores need not have it."""
SEEING, NOISE = "seeing_arcsec", "noise_nmgy"
"""The effective FWHM of an image's PSF, and the noise per pixel that was measured on its border."""
PSF_SOURCE, PSF_ERROR = "psf_source", "psf_error"
"""Where an observed galaxy's PSF comes from, and the likely error of its width as a fraction."""
FLAGS = "flags"
"""What is doubtful about an image or its fit, as words with spaces between. Empty if nothing is."""
ENTRY, FIELD = "study_entry", "survey_field"
"""Where an observed galaxy comes from: its entry under `observed`, from 0, and its field if that is known."""
REFERENCE = "reference_id"
"""The reference whose networks gave a score."""
BLOCKED_BY = "blocked_by"
"""The codes of the blocking findings that a simulation had when it was scored, with spaces between."""
GALAXIES_CONFIRMED = "galaxies_confirmed"
"""True in a run's scores, whose study has said which images are views of one galaxy."""
LABEL, SUITE = "dataset_label", "suite"
"""A simulation's name in figures, and the suite whose members share its galaxies by ``galaxy_id``."""
PARAMETER = "parameter_"
"""Starts the name of a column that holds one of a simulation's parameters."""
MAP_PIXEL = "map_pixel_arcsec"
"""The width of the pixels that those networks see."""
PROFILE = (*MEASURED, AXIS_RATIO, "angle_deg")
"""What draws a twin. ``angle_deg`` is the major axis in pixels, counter-clockwise from +x."""
POSITION_ANGLE = "position_angle_deg"
"""The major axis on the sky, east of north."""

MASS = "log_mstar_msun"
SFR = "sfr_msun_yr"
"""Linear. Zero is quiescent; missing is neither quiescent nor star-forming."""
CENTRAL = "is_central"
"""1 for a central, 0 for a satellite."""
BOX_POSITION = ("x_mpc", "y_mpc", "z_mpc")
SKY_POSITION = ("ra_deg", "dec_deg")
REDSHIFT = "redshift"
SDSS_FIELD = ("run", "rerun", "camcol", "field")

COMPARED = (*MEASURED, AXIS_RATIO, MASS, SFR, CENTRAL, *BOX_POSITION, *SKY_POSITION)
"""The numbers that a comparison knows in a table of scores, beside the likelihoods."""
MAPPED = ("id", "galaxy_id", *COMPARED, *PROFILE, REDSHIFT, POSITION_ANGLE, *SDSS_FIELD)
"""The names to which a study's `columns` may map those of its catalogue."""

MORPHOLOGY = ("gini", "m20", "concentration", "asymmetry", "smoothness")
"""statmorph's measurements, where the study asks for the second opinion."""

NOISIER = "noisier"
"""A galaxy rendered from half of its stars, at the same smoothing lengths: twice the particle noise."""
SMOOTHINGS = {"sharper": 0.7, "smoother": 1.4}
"""Factors on the smoothing lengths, which bracket the usual recipes: about 11 and 88 neighbours for 32."""


def change_column(variant: str, column: str) -> str:
    """Name the column that holds how much another changes when a galaxy is rendered in one of those ways."""
    return f"{variant}_change_{column}"
