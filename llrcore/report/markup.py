"""The templates of the report and the leaderboard. Jinja escapes every value, and no page has a script."""

import base64

import jinja2


def environment(*packages: str) -> jinja2.Environment:
    """Return the templates of the report, and those of other packages."""
    loaders = [jinja2.PackageLoader(package) for package in (*packages, "llrcore.report")]
    made = jinja2.Environment(
        loader=jinja2.ChoiceLoader(loaders),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    made.filters["png"] = lambda png: f"data:image/png;base64,{base64.b64encode(png).decode()}"
    return made
