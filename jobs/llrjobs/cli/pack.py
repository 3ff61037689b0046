"""``llr pack``."""

from typing import Annotated

import typer

from llrjobs.cli.options import console
from llrjobs.runners.workers import importing

app = typer.Typer()


@app.command()
def pack(
    reference: Annotated[str, typer.Argument(help="The reference folder of a finished run.")],
    file: Annotated[str, typer.Argument(metavar="FILE.zip", help="Where to write it: a path or a bucket.")],
    replace: Annotated[
        bool, typer.Option("--replace", help="Replace a different file of that name.")
    ] = False,
) -> None:
    """Make one file of a reference, to give to others. Prints its SHA-256, as sha256sum does.

    It holds none of your paths. Every --reference opens it from a path, a bucket or an https:// address.
    """
    with importing():
        from llrcore.io import urls
        from llrcore.reference import SavedReference

    sha256 = SavedReference.at(reference).pack(urls.resolve(file), replace=replace)
    console().print(f"{sha256}  {file}")
