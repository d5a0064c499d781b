"""For MkDocs: let a page link to a file of the repository, as `../path`, by copying it in.

The pages then have working links both on a code host and in the built site.
"""

import re
from pathlib import Path

from mkdocs.structure.files import File

ROOT = Path(__file__).resolve().parents[1]
LINK = re.compile(r"\]\(\.\./([^)#\s]+)(?:#[^)]*)?\)")


def _address(path):
    """Source is served as text, so that a browser shows it."""
    return f"files/{path}" + ("" if path.endswith((".svg", ".html", ".png")) else ".txt")


def on_files(files, config):
    pages = files.documentation_pages()
    for path in sorted({path for page in pages for path in LINK.findall(page.content_string)}):
        content = (ROOT / path).read_bytes()  # a broken link stops the build
        if _address(path).endswith(".txt"):
            content = "\N{BYTE ORDER MARK}".encode() + content  # or a browser guesses the encoding
        files.append(File.generated(config, _address(path), content=content))
    return files


def on_page_markdown(markdown, **_):
    return LINK.sub(lambda link: f"]({_address(link[1])})", markdown)
