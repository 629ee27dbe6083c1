"""The page as Chromium shows it, in frames of a local file whose script reports what it sees."""

import html
import json
import os
import re
import shutil
import subprocess
from urllib.parse import unquote

import pytest

import nearkin as nk
from nearkin.report.page import render_page

pytestmark = pytest.mark.xdist_group("browser")

HOSTILE = ["<script>top.x=1</script>", '"><img src=a.png>', "</title><u>{{7*7}}", r"$\frac{$ 日本"]
QUIET = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync"
)
PROBE = """<script>
onload = () => {
  const seen = {};
  for (const frame of document.querySelectorAll("iframe")) {
    const view = frame.contentWindow, page = view.document;
    const refusals = new view.ReportingObserver(() => {}, {buffered: true});
    refusals.observe();
    const drawings = [...page.images].filter(image => image.src.includes("base64,")).map(image => {
      const bytes = Uint8Array.from(atob(image.src.split(",")[1]), letter => letter.charCodeAt(0));
      return new DOMParser().parseFromString(new TextDecoder().decode(bytes), "image/svg+xml");
    });
    seen[frame.name] = {
      requests: [...refusals.takeRecords(), ...view.performance.getEntriesByType("resource")].length,
      decoded: [...page.images].map(image => image.naturalWidth > 0 && image.width > 280),
      overflow: page.documentElement.scrollWidth - view.innerWidth,
      tags: [page, ...drawings].flatMap(each => [...each.querySelectorAll("*")].map(tag => tag.localName)),
      text: page.body.innerText,
      drawn: drawings.map(each => each.documentElement.textContent).join(),
    };
  }
  document.body.textContent = encodeURIComponent(JSON.stringify(seen));
};
</script>"""


@pytest.fixture(scope="module")
def seen(customers, tmp_path_factory):
    chromium = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
    if not chromium:
        pytest.skip("install Chromium to test the report in a browser")
    table = customers.replace({"Yes": HOSTILE[1], "No": HOSTILE[3], "north": HOSTILE[0], "west": "W" * 300})
    table = table.assign(**{f"{HOSTILE[0]}\x00\x1b": table["churn"]})
    table = table.rename(columns={"churn": HOSTILE[2], "months": HOSTILE[1]})
    page = render_page(nk.evaluate(table, HOSTILE[2], k=5), source=HOSTILE[0])
    frames = {
        "desktop": (1200, page),
        "phone": (360, page),
        "numbers": (360, render_page(nk.evaluate(customers, "spend", k=5), "")),
        "tampered": (1200, page.replace("<main>", "<main><img src=a.png>")),
    }
    folder = tmp_path_factory.mktemp("browser")
    body = "".join(
        f'<iframe name={name} width={width} srcdoc="{html.escape(content)}"></iframe>'
        for name, (width, content) in frames.items()
    )
    (folder / "frames.html").write_text(f"<!doctype html><meta charset=utf-8>{PROBE}{body}", encoding="utf-8")
    is_root = hasattr(os, "geteuid") and os.geteuid() == 0
    options = [*QUIET.split(), *["--no-sandbox"] * is_root, f"--user-data-dir={folder / 'profile'}"]
    command = [chromium, *options, "--dump-dom", (folder / "frames.html").as_uri()]
    dom = subprocess.run(command, capture_output=True, text=True, timeout=120, check=True).stdout
    return json.loads(unquote(re.search("<body>(.*)</body>", dom)[1]))


@pytest.mark.parametrize(("frame", "n_pictures"), [("desktop", 7), ("phone", 7), ("numbers", 5)])
def test_the_page_renders_within_its_width_and_requests_nothing(seen, frame, n_pictures):
    assert seen[frame]["decoded"] == [True] * n_pictures
    assert seen[frame]["overflow"] <= 0
    assert seen[frame]["requests"] == 0


def test_a_request_would_be_noticed(seen):
    assert seen["tampered"]["requests"] > 0


def test_hostile_text_stays_text(seen):
    page = seen["desktop"]
    assert not {"script", "u"} & set(page["tags"])
    assert page["tags"].count("img") == 7
    assert [words for words in HOSTILE[:3] if words not in page["text"]] == []
    assert HOSTILE[1] in page["drawn"]
    assert HOSTILE[3] in page["drawn"]
