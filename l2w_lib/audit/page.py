"""An executed notebook as one web page: no code, no scripts, and nothing fetched."""

from pathlib import Path

from nbconvert import HTMLExporter
from traitlets.config import Config

STYLE = """
body { font: 16px/1.55 system-ui, sans-serif; color: #1b1b1b; background: white; max-width: 56rem; margin: 2rem auto;
       padding: 0 1rem; overflow-wrap: break-word; }
h1 { line-height: 1.2; } h2 { margin-top: 2.2rem; border-bottom: 1px solid #ddd; }
blockquote { margin: 1rem 0; padding: .1rem 1rem; border-left: 4px solid #E69F00; background: #fdf6e7; }
table { border-collapse: collapse; font-size: .9rem; display: block; overflow-x: auto; }
th, td { padding: .3rem .6rem; border-bottom: 1px solid #ddd; text-align: left; vertical-align: top; }
img { max-width: 100%; } mark { background: #ffe08a; } del { color: #666; }
code { background: #f2f2f2; padding: 0 .2em; } pre { background: #f2f2f2; padding: .6rem; overflow-x: auto; }
"""


def report_html(notebook: Path) -> str:
    hidden = {"TagRemovePreprocessor": {"enabled": True, "remove_cell_tags": {"not-in-report"}}}
    options = {"exclude_input": True, "exclude_input_prompt": True, "exclude_output_prompt": True}
    exporter = HTMLExporter(Config(hidden), template_name="basic", exclude_anchor_links=True, **options)
    return (
        '<!DOCTYPE html>\n<html lang="en">\n<head>\n<meta charset="utf-8">\n'
        '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
        f"<title>Similar-domain attack audit</title>\n<style>{STYLE}</style>\n</head>\n"
        f"<body>\n{exporter.from_filename(str(notebook))[0]}\n</body>\n</html>\n"
    )
