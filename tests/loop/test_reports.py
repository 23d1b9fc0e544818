import time

from misstep_analysis.releases import compare_releases
from misstep_analysis.reports import ReportArchive, ReportSettings
from misstep_api.erasure import erase
from misstep_storage.contract import DAY_NS
from tests.api.runs import fetch
from tests.loop.traffic import LONG_AGO, analysed, call, run, unanswered

HOSTILE = "<script>alert(1)</script> | [x](http://a.example)"


def test_a_report_is_self_contained_and_keeps_trace_text_as_text(services, client, run_misstep, tmp_path):
    analysed(services, [run(call(HOSTILE, error=HOSTILE)), unanswered(HOSTILE), run(call("book"))])
    assert run_misstep("report", "-o", tmp_path / "report.html").returncode == 0
    page = (tmp_path / "report.html").read_text()
    assert "<svg" in page
    assert "&lt;script&gt;" in page
    assert not any(part in page for part in ("<script", " src=", " href="))
    text = client.get("/api/v1/report", params={"format": "markdown"}).text
    assert "2 of 3 runs failed" in text
    assert not any(part in text for part in ("<script>", "[x](", " | [", "http://a.example"))
    assert fetch(client, "report")["totals"]["failures"] == 2


def test_an_empty_report_says_so(client):
    for format_ in ("html", "markdown", "json"):
        assert "No run of this period" in client.get("/api/v1/report", params={"format": format_}).text


def test_the_job_keeps_a_report_until_a_quoted_trace_is_erased(services, client, run_misstep):
    now_ns = time.time_ns()
    runs = [run(call("book", error="no seat left"), at_ns=now_ns - DAY_NS), run(at_ns=now_ns - 8 * DAY_NS)]
    analysed(services, runs)
    day = run_misstep("job", "report", "--json").json()["id"]
    report = fetch(client, f"reports/{day}")
    assert (report["totals"]["failure_rate"], report["previous"]["failure_rate"]) == (1, 0)
    assert "no seat left" in run_misstep("report", day).stdout
    erase(services, [runs[0].trace_id])
    assert fetch(client, "reports")["items"] == []


def test_only_the_latest_reports_are_kept(services):
    archive = ReportArchive(services.store)
    made = [archive.make(services.embedder, ReportSettings(kept=2), LONG_AGO + n * DAY_NS) for n in range(4)]
    assert archive.listed().items == made[:1:-1]


def test_a_comparison_says_what_went_came_and_grew(services, client, run_misstep):
    def release(name, day, **failures):
        options = {"release": name, "at_ns": LONG_AGO + day * DAY_NS}
        failed = [
            run(call(tool, error="boom"), **options) for tool, count in failures.items() for _ in range(count)
        ]
        return failed + [run(**options) for _ in range(200 - len(failed))]

    assert client.get("/api/v1/releases/comparison").status_code == 400
    old = release("1.9", 0, went=20, grew=5, shrank=40, same=10, unclear=1)
    analysed(services, old + release("1.10", 1, came=15, grew=30, shrank=5, same=12))
    comparison = compare_releases(services.store)
    assert (comparison.before.failure_rate, comparison.after.failure_rate) == (0.38, 0.31)
    assert [(one.change, one.title.split()[0]) for one in comparison.patterns] == [
        (name, name) for name in ("came", "grew", "went", "shrank", "same", "unclear")
    ]
    assert [one["name"] for one in fetch(client, "releases")["items"]] == ["1.10", "1.9"]
    assert "no finished run" in run_misstep("releases", "1.9", "2.0").stderr
