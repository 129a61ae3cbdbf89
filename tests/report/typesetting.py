import shutil
import subprocess

import pytest


def compiled(folder, body, packages="booktabs"):
    """Compiles a document with this body, and gives the log."""
    pdflatex = shutil.which("pdflatex") or pytest.skip("needs pdflatex on the PATH")
    start = f"\\documentclass{{article}}\\usepackage{{{packages}}}\\begin{{document}}"
    (folder / "paper.tex").write_text(f"{start}\n{body}\\end{{document}}", encoding="utf-8")
    command = [pdflatex, "-halt-on-error", "-interaction=nonstopmode", "paper.tex"]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout
    return done.stdout
