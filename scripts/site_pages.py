"""A MkDocs hook that makes pages of the README, the changelog and the notebooks, and points links at those pages."""

import re
from pathlib import Path
from typing import Any

from mkdocs.structure.files import File, Files
from nbconvert import MarkdownExporter

ROOT = Path(__file__).parent.parent


def on_files(files: Files, config: Any) -> Files:
    pages = {}
    for name, source in (("index.md", "README.md"), ("changelog.md", "CHANGELOG.md")):
        text = (ROOT / source).read_text(encoding="utf-8")
        pages[name] = text.replace("](docs/", "](").replace("](notebooks)", "](report.md#notebooks)")
    for notebook in sorted((ROOT / "notebooks").glob("*.ipynb")):
        text, made = MarkdownExporter().from_filename(str(notebook), {"unique_key": notebook.stem})
        text = text.replace(' border="1" class="dataframe"', "")  # the theme styles only plain tables
        pages[f"notebooks/{notebook.stem}.md"] = text.replace("](../docs/", "](../")
        pages |= {f"notebooks/{name}": picture for name, picture in made["outputs"].items()}
    for name, content in pages.items():
        files.append(File.generated(config, name, content=content))
    return files


def on_page_markdown(markdown: str, **context: Any) -> str:
    markdown = re.sub(r"\]\((?:\.\./)?CHANGELOG\.md\)", "](changelog.md)", markdown)
    return re.sub(r"\]\((?:\.\./)?([\w/-]+)\.ipynb\)", r"](\1.md)", markdown)
