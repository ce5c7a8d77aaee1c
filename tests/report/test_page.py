"""The report as a user gets it: from the commands, in a browser."""

import re
from pathlib import Path

import pytest

from monitor.events import Notice, Rejected
from monitor.simulation import WELLS
from tests.report.samples import report_of, rows_of, window
from tests.support import screens
from tests.support.command import Service, command, json_lines, of_kind, refusal, stored

SCRIPT = '"><script>alert(1)</script>'


@pytest.fixture
def feed(screen, tmp_path):
    """Four wells of `=1+1` have 15% of a new kind of cell."""
    treatments = ["DMSO", SCRIPT, "=1+1"] * 4
    wells = [
        screen.well("<i>P1", well, screens.WELL_CELLS, {"apoptotic": 0.15} if treatment == "=1+1" else None, treatment)
        for well, treatment in zip(WELLS, treatments, strict=False)
    ]
    return screens.write(tmp_path / "feed.parquet", *wells)


def test_from_an_alert_to_its_cluster_under_its_current_name(state, feed, tmp_path, visit):
    (alert,) = of_kind(json_lines("run", "--state", state, "--replay", feed), "alert", status="firing")
    command("name", alert["id"], SCRIPT, "--state", state)
    command("report", "--state", state, "--hits", "hits.csv", cwd=tmp_path)

    page = visit(tmp_path / "report.html", f"#{alert['id']}")
    card = page.locator("article:target")
    assert card.locator("h3").inner_text() == f"{SCRIPT} {alert['id']}"
    assert alert["evidence"]["features"][0]["feature"] in card.inner_text()
    assert set(re.findall(r"<i>P1/(\w+)\s+=1\+1", card.inner_text())) == {"A03", "A06", "A09", "A12"}
    assert "in 4 wells" in card.inner_text()
    assert page.locator("#plates rect.new_cluster").count() == 4
    assert page.locator("#hits tbody th").first.inner_text() == "=1+1"
    assert page.locator("#hits tbody th", has_text=SCRIPT).count() == 1

    with page.expect_download() as download:
        page.get_by_text("Download CSV").click()
    assert Path(download.value.path()).read_bytes() == (tmp_path / "hits.csv").read_bytes()
    best = next(iter(rows_of((tmp_path / "hits.csv").read_bytes()).values()))
    assert (best["treatment"], best["call"], best["wells_agreeing"]) == ("'=1+1", "hit", "4")
    assert float(best[f"share_{SCRIPT}"]) == pytest.approx(0.15, abs=0.03)


def test_a_dismissed_cluster_keeps_its_anchor_and_needs_no_attention(state, feed, tmp_path, visit):
    (alert,) = of_kind(json_lines("run", "--state", state, "--replay", feed), "alert", status="firing")
    command("dismiss", alert["id"], "--state", state)
    command("report", "--state", state, cwd=tmp_path)
    page = visit(tmp_path / "report.html", f"#{alert['id']}")
    assert "dismissed as an artefact" in page.locator(":target").inner_text()
    assert alert["id"] not in page.locator("#attention").inner_text()


def test_scan_reports_its_own_files_alone_and_features_stay_text(screen, tmp_path, visit):
    screen.features = [f"{SCRIPT}{n}" for n in range(len(screen.features))]
    reference = screens.write(tmp_path / "reference.parquet", screens.reference(screen))
    new = screens.write(tmp_path / "new.parquet", screens.plate(screen, "P1", 3, {"apoptotic": 0.15}))
    quiet = screens.write(tmp_path / "quiet.parquet", screens.plate(screen, "P2", 1))
    command("fit", reference, "--state", "state", cwd=tmp_path)
    command("scan", new, "--state", "state", "--report", "new.html", cwd=tmp_path)
    assert visit(tmp_path / "new.html").locator(".traits td").first.inner_text().startswith(SCRIPT)

    command("run", "--replay", new, "--state", "state", cwd=tmp_path)
    command("scan", quiet, "--state", "state", "--report", "quiet.html", cwd=tmp_path)
    page = visit(tmp_path / "quiet.html")
    assert (page.locator("#plates rect").count(), page.locator("article").count()) == (1, 0)


def test_the_service_serves_it_live(state, feed, tmp_path):
    (inbox := tmp_path / "inbox").mkdir()
    with Service(state, folder={"path": str(inbox), "settle_seconds": 0.1}) as service:
        service.ready()
        assert "No cells have been judged yet" in service.get("/report")[1]
        feed.rename(inbox / feed.name)
        (alert,) = service.until(lambda: stored(state, "alert"))
        assert f'id="{alert["id"]}"' in service.get("/report")[1]


def test_no_output_replaces_a_file_in_use(state, feed):
    assert "overwritten" in refusal("report", "--state", state, "--out", state / "state.sqlite")
    assert "overwritten" in refusal("scan", feed, "--state", state, "--hits", feed)
    assert "different names" in refusal("report", "--state", state, "--out", "a", "--hits", "a", cwd=state)


@pytest.mark.parametrize("width", [390, 1280])
def test_odd_input_is_shown_as_text_and_fits_the_screen(tracker, tmp_path, visit, width):
    events = [
        window("AF48", 1e-9, ["shift"], plate=SCRIPT, treatment="x" * 5000, details={"shift": SCRIPT}, effect=3.0),
        window(SCRIPT, 1.0, ["cell_loss"], judged=False, n_a=1),
        window(None, plate=None, window="cells 1-300"),
        Rejected(source=SCRIPT, row=3, reason=SCRIPT),
        Notice(kind="misfit", message=SCRIPT),
    ]
    (path := tmp_path / "odd.html").write_text(report_of(tracker, events).html(), encoding="utf-8")
    page = visit(path)
    page.set_viewport_size({"width": width, "height": 800})
    assert page.locator("#attention").inner_text().count(SCRIPT) == 4  # the well, source, reason and notice
    assert page.evaluate("document.documentElement.scrollWidth") == width


def test_plates_can_be_coloured_by_effect(tracker, tmp_path, visit):
    events = [window("A01", effect=0.1), window("A02", effect=2.0)]
    (path := tmp_path / "plate.html").write_text(report_of(tracker, events).html(), encoding="utf-8")
    page = visit(path)

    def colours():
        return set(page.locator("#plates rect").evaluate_all("wells => wells.map(w => getComputedStyle(w).fill)"))

    assert len(colours()) == 1
    page.locator(".switch").get_by_text("Effect").click()
    assert len(colours()) == 2
