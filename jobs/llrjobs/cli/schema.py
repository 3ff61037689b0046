"""``llr schema``."""

import typer

app = typer.Typer()


@app.command()
def schema() -> None:
    """Print the JSON Schema of a study file, with which an editor completes and checks its keys.

    Save it beside the study as `study.schema.json`, and begin the study with the line
    `# yaml-language-server: $schema=study.schema.json`.
    """
    from llrjobs.study.schema import schema_text

    print(schema_text(), end="")
