"""The manual as a site. Its source is the whole repository, so a link that works on GitHub works here too."""

from importlib import metadata

from docutils import nodes
from math_core import LatexToMathML

from docs.generate.contents import DOCS, pages, title

project = html_title = "galaxy-llr"
release = metadata.version(project)
extensions = ["myst_parser"]

root_doc = "docs/index"
include_patterns = ["docs/**.md", "README.md", "CHANGELOG.md", "charts/*/README.md"]
exclude_patterns = [".*", "build", "out"]

myst_enable_extensions = ["dollarmath"]
myst_heading_anchors = 4
highlight_language = "text"
smartquotes = False  # it would turn an option's -- into a dash

html_theme = "furo"
html_static_path = ["manual.css"]
html_css_files = ["manual.css"]
html_extra_path = ["index.html"]
html_copy_source = html_show_copyright = html_use_index = False
html_math_renderer = "mathml"


def _add_navigation(app, name, source):
    """Directives are added only here, so that the first page reads well on GitHub too."""
    if name == root_doc:
        lines = [""]
        for section, paths in pages().items():
            entries = (f"{title(one)} </{one.relative_to(DOCS.parent).as_posix()}>" for one in paths)
            lines += ["", "```{toctree}", ":hidden:", f":caption: {section}", *entries, "```", ""]
        source[0] = source[0].replace("\n", "\n".join(lines), 1)


def _write_mathml(writer, node):
    """Equations then need no network and no script, and a wrong one stops the build."""
    is_block = isinstance(node, nodes.math_block)
    writer.body.append(LatexToMathML().convert_with_local_state(node.astext(), displaystyle=is_block))
    raise nodes.SkipNode


def setup(app):
    app.connect("source-read", _add_navigation)
    app.add_html_math_renderer("mathml", (_write_mathml, None), (_write_mathml, None))
