# SPDX-License-Identifier: GPL-3.0-or-later
"""Runs each page's sh and python samples in order, in one scratch folder. The line
`<!-- not run: reason -->` before a sample exempts it."""
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
SAMPLE = re.compile(r"(<!-- not run: .+ -->\n+)?^```(sh|python)\n((?s:.*?))^```", re.MULTILINE)


def samples(page):
    return [(language, code) for exempt, language, code
            in SAMPLE.findall(page.read_text(encoding="utf-8")) if not exempt]


def as_python(language, code):
    """One interpreter runs a whole page, so that a sample can use the names of those before."""
    if language == "python":
        return code
    return f"__import__('subprocess').run(['bash', '-exo', 'pipefail', '-c', {code!r}], check=True)"


@pytest.mark.parametrize("page", list(filter(samples, PAGES)), ids=lambda page: page.name)
def test_the_samples_run(page, tmp_path):
    script = tmp_path / "samples.py"
    script.write_text("\n".join(as_python(*sample) for sample in samples(page)), encoding="utf-8")
    done = subprocess.run([sys.executable, script], cwd=tmp_path, capture_output=True, text=True,
                          timeout=900)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"(?s)```.*?```|`[^`]*`", "", page.read_text(encoding="utf-8"))
    targets = re.findall(r"\]\((?!\w+:)([^)#]+)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []
