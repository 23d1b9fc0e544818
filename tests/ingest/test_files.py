"""Files as people save them, and the commands that read them."""

import gzip
import json

import pytest

from misstep.model import Fragment
from misstep_ingest.files import Problem, Skipped, read_paths
from tests.ingest.spans import TRACE, agent, as_protobuf, chat, fetch, request, send, tool

STEP = {"trace_id": "t", "step_id": "1", "output": "你好"}
OTLP = request(agent(1), chat(2, 1))
LANGFUSE = {
    "trace": {"id": "lf", "userId": "u1", "input": '"Where is it?"'},
    "observations": [
        {"id": "a", "type": "AGENT", "name": "support", "startTime": "2026-03-14T09:30:00Z"},
        {
            "id": "b",
            "type": "GENERATION",
            "parentObservationId": "a",
            "startTime": "2026-03-14T09:30:01Z",
            "level": "ERROR",
            "statusMessage": "overloaded",
            "usageDetails": {"input": 7, "output": 0},
        },
    ],
}


def log(text, **fields):
    return {"messages": [{"role": "user", "content": text}, {"role": "assistant", "content": "好"}], **fields}


RECORDS = [log("one"), STEP, OTLP, LANGFUSE]


def lines(records, ending="\n"):
    return "".join(json.dumps(record, ensure_ascii=False) + ending for record in records)


@pytest.fixture
def read(tmp_path):
    def read(content, name="traces.json"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return list(read_paths([tmp_path / name]))

    return read


SAVED = {
    "bom": lines(RECORDS).encode("utf-8-sig"),
    "utf-16": lines(RECORDS, "\r\n").encode("utf-16"),
    "blank lines": "\n \n" + lines(RECORDS, "\r\n\r\n"),
    "no last newline": lines(RECORDS).strip(),
    "gzip": gzip.compress(lines(RECORDS).encode("utf-8-sig")),
    "one line": json.dumps(RECORDS),
    "pretty list": json.dumps(RECORDS, indent=2, sort_keys=True),
    "pretty records": "\n".join(json.dumps(record, indent="\t") for record in RECORDS),
    "run together": lines(RECORDS, ""),
    "under a key": json.dumps({"data": RECORDS, "meta": {"page": 1}}),
}


@pytest.mark.parametrize("form", SAVED)
def test_the_same_result_however_a_file_was_saved(read, form):
    clean = read(lines(RECORDS), "clean.jsonl")
    assert [len(fragment.steps) for fragment in clean] == [2, 1, 2, 2]
    assert read(SAVED[form]) == clean


def test_otlp_as_protobuf_is_the_same_as_json(read):
    assert (
        read(as_protobuf(OTLP), "a")
        == read(gzip.compress(as_protobuf(OTLP)), "b.gz")
        == read(json.dumps(OTLP))
    )


def test_a_langfuse_export(read):
    [fragment] = read(json.dumps(LANGFUSE))
    root, call = fragment.steps
    assert (root.kind, root.agent, root.input, root.trace.user_id) == (
        "agent",
        "support",
        "Where is it?",
        "u1",
    )
    assert (call.kind, call.parent_step_id, call.error.message, call.usage.input_tokens) == (
        "llm",
        "a",
        "overloaded",
        7,
    )


@pytest.mark.parametrize(
    "record",
    [
        STEP,
        {"schema_version": 1, "steps": [STEP]},
        {"trace_id": "t", "steps": [{"step_id": "1", "output": "你好"}]},
        {"trace_id": "t", "info": {}, "steps": [STEP]},
    ],
)
def test_native_forms(read, record):
    [fragment] = read(json.dumps(record))
    assert (fragment.trace_id, fragment.steps[0].output) == ("t", "你好")


@pytest.mark.parametrize(
    ("content", "position", "cause"),
    [
        (lines([STEP]) + '{"trace_id": \n' + lines([STEP]), "line 2", "not valid JSON"),
        ('{"trace_id": \n' + lines([STEP, STEP]), "line 1", "not valid JSON"),
        (lines([STEP, {"weather": 1}, STEP]), "line 2", "not a trace"),
        (lines([STEP, STEP]).encode() + b'{"a": "caf\xe9"}', "line 3", "UTF-8"),
        (json.dumps([STEP, STEP | {"status": "fine"}, STEP]), "record 2", "status"),
        (json.dumps([STEP, STEP, STEP], indent=1)[:-10], "line 15", "not valid JSON"),
        (lines([STEP, STEP, {"messages": [*log("x")["messages"], 7]}]), "line 3", "message 2"),
        (lines([STEP, STEP]) + "[" * 100_000, "line 3", "nested too deeply"),
        (gzip.compress(lines([STEP, STEP]).encode())[:-4], "", "ended"),
        (lines([STEP, STEP | {"start_ns": -1}, STEP]), "line 2", "start_ns"),
    ],
    ids=range(10),
)
def test_a_bad_record_is_named_and_the_rest_is_read(read, content, position, cause):
    items = read(content)
    [problem] = [item for item in items if isinstance(item, Problem)]
    assert (len(items), problem.position) == (3, position)
    assert problem.file.endswith("traces.json")
    assert cause in problem.cause


def test_folders_are_read_in_natural_order_and_other_files_passed_over(tmp_path):
    others = {
        "LICENSE": "MIT",
        "README.md": "[a](b)",
        "package.json": '{"name": "x"}',
        "logo.png": "\x89PNG\0",
    }
    for name, text in others.items():
        (tmp_path / name).write_text(text)
    for number in (10, 2, 1):
        (tmp_path / f"{number}.json").write_text(json.dumps(log(str(number))))
    (tmp_path / "3.json").write_text('{"messages": [')
    items = list(read_paths([tmp_path, tmp_path / "1.json"]))
    assert [item.steps[0].output for item in items if isinstance(item, Fragment)] == ["1", "2", "10"]
    assert sum(isinstance(item, Skipped) for item in items) == len(others)
    assert [item.file for item in items if isinstance(item, Problem)] == [str(tmp_path / "3.json")]
    [named] = read_paths([tmp_path / "package.json"])
    assert "not a trace" in named.cause


def test_importing_twice_changes_nothing_and_problems_show_in_the_exit_status(
    tmp_path, run_misstep, services
):
    path = tmp_path / "runs.jsonl"
    path.write_text(lines([log("one", ok=True), log("two", ok=False)]) + "{oops\n")
    contents = []
    for _ in range(2):
        result = run_misstep("import", path, "--outcome-field", "ok", "--json")
        assert (result.returncode, json.loads(result.stdout)["traces"]) == (1, 2)
        assert f"{path}, line 3: not valid JSON" in result.stderr
        contents.append([stored.content for stored in services.store.read(sorted(services.store.pending(9)))])
    assert contents[0] == contents[1]
    assert sorted(content.updates[0].trace.outcome for content in contents[0]) == ["failure", "success"]


def test_diagnose_reports_in_input_order_and_stores_nothing(tmp_path, run_misstep, data_dir):
    path = tmp_path / "runs.jsonl"
    path.write_text(lines(log(f"task {n} for a{n}@example.com", ok=n % 2) for n in range(12)))
    report = run_misstep("diagnose", path, "--outcome-field", "ok", "--json").json()
    assert [trace["task"].split()[1] for trace in report["traces"]] == [str(n) for n in range(12)]
    assert [trace["pattern_id"] is None for trace in report["traces"]] == [False, True] * 6
    assert sum(pattern["count"] for pattern in report["patterns"]) == 6
    assert "@example.com" not in json.dumps(report)
    again = run_misstep("diagnose", path, "--outcome-field", "ok", "--json").json()
    assert [trace["task"] for trace in again["traces"]] == [trace["task"] for trace in report["traces"]]
    assert not data_dir.exists()


def test_what_the_api_returns_can_be_diagnosed_again(client, tmp_path, run_misstep):
    send(client, agent(1, error="gave up"), chat(2, 1), tool(4, 3, error="down"))
    served = fetch(client)
    (tmp_path / "trace.json").write_text(json.dumps(served))
    [again] = run_misstep("diagnose", tmp_path / "trace.json", "--json").json()["traces"]
    assert again["trace_id"] == TRACE
    for key in ("outcome", "step_count", "llm_calls", "input_tokens", "findings", "suspects"):
        assert again[key] == served[key]


def test_no_traces_is_one_clear_error(tmp_path, run_misstep):
    (tmp_path / "empty").mkdir()
    result = run_misstep("diagnose", tmp_path / "empty", "--json")
    assert (result.returncode, result.stdout, result.stderr) == (1, "", "Error: no traces were found\n")
