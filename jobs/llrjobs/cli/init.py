"""``llr init``: the commands that write a study."""

import typer

app = typer.Typer(help="Write a study file, for your simulation or for SDSS.", no_args_is_help=True)
