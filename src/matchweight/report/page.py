"""report.html: one file that holds its own data, style and script, and may fetch nothing."""

import base64
import hashlib
import json
import os
from importlib.resources import files
from pathlib import Path
from string import Template
from typing import TYPE_CHECKING

from matchweight.atomic import check_target, replacing
from matchweight.errors import MatchweightError
from matchweight.linkage.job import Job
from matchweight.linkage.resolution import REVIEW_BETWEEN, Resolution
from matchweight.plan.pairs import Scored
from matchweight.report.contents import Contents
from matchweight.version import __version__

if TYPE_CHECKING:
    from matchweight.auto.rationale import Rationale

MOST_BYTES = 9_500_000
# The shares of the usual scenarios and clusters to try, until the page is small enough.
SHARES = (1, 0.3, 0.1, 0.04, 0)


def write_report(
    path: str | os.PathLike[str],
    job: Job,
    scored: Scored,
    resolution: Resolution,
    rationale: "Rationale | None" = None,
    *,
    records: bool = True,
    overwrite: bool = True,
    section: str = "summary",
    review_between: tuple[float, float] = REVIEW_BETWEEN,
) -> None:
    """Without `records`, the page holds no value and no id. It opens at `section`."""
    check_target(Path(path), overwrite=overwrite)
    page = _page(Contents(job, scored, resolution, rationale, records, review_between), section)
    with replacing(Path(path), overwrite, private=records) as draft:
        draft.write_bytes(page)


def asset(name: str) -> str:
    return (files(__package__) / "assets" / name).read_text("utf-8")


def _page(contents: Contents, section: str) -> bytes:
    overview = contents.overview() | {"version": __version__, "section": section}
    script, style = asset("parts.js") + asset("report.js"), asset("style.css")
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    for share in SHARES:
        data = json.dumps(
            overview | contents.samples(share), ensure_ascii=False, separators=(",", ":")
        )
        parts = {"script": script, "digest": digest, "style": style}
        # Inside a script element, a "<" could begin a tag or a comment.
        page = Template(asset("report.html")).substitute(parts, data=data.replace("<", r"\u003c"))
        if len(encoded := page.encode(errors="replace")) <= MOST_BYTES:
            return encoded
    raise MatchweightError("The model alone is too large for a report. Compare fewer columns.")
