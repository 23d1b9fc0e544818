import pytest

from benchmarks.simulated import SYSTEMS
from benchmarks.simulated.scoring import score
from misstep_analysis.embedding import load_embedder
from misstep_api.wiring import ephemeral_services

MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"


def counts(patterns):
    return sorted(pattern.count for pattern in patterns)


def test_paraphrases_merge_and_other_faults_stay_apart(desk, embedder):
    desk.embedder = embedder
    for message in ("unsupported file type", "this kind of file is not accepted", "不支持的文件类型"):
        desk.fail(10, "upload", message)
    desk.fail(3, "upload", "disk is full")
    assert counts(desk.analyze()) == [3, 30]
    assert desk.report.note is None


def test_tools_and_status_codes_stay_apart_and_callers_do_not(desk, embedder):
    desk.embedder = embedder
    desk.fail(1, "pay", "request failed with status 429")
    desk.fail(1, "pay", "请求过于频繁", "billing")
    desk.fail(3, "pay", "request failed with status 401")
    desk.fail(4, "ship", "request failed with status 429")
    assert counts(desk.analyze()) == [2, 3, 4]


def test_a_message_without_a_code_does_not_chain_two_codes(desk, embedder):
    desk.embedder = embedder
    for message in ("request rejected (400)", "request rejected (409)", "request rejected"):
        desk.fail(2, "pay", message)
    assert counts(desk.analyze()) == [2, 4]


@pytest.mark.parametrize("model", ["none", "{folder}"])
def test_without_a_model_signatures_still_group_and_the_output_says_so(desk, tmp_path, model):
    (tmp_path / "onnx").mkdir()
    (tmp_path / "onnx" / "model_quantized.onnx").write_text("broken")
    desk.embedder = load_embedder(model.format(folder=tmp_path))
    desk.fail(2, "upload", "file 12 is too big")
    desk.fail(2, "upload", "file 345 is too big")
    desk.fail(1, "upload", "upload exceeds the maximum size")
    assert counts(desk.analyze()) == [1, 4]
    assert "Paraphrases were not merged" in desk.book.ranked().note


def test_ids_survive_new_paraphrases_and_the_coming_and_going_of_the_model(desk, embedder):
    desk.fail(5, "upload", "unsupported file type")
    desk.fail(1, "upload", "this kind of file is not accepted")
    first, _ = desk.analyze()
    desk.embedder = embedder
    desk.fail(20, "upload", "file format is not supported")
    assert [(one.id, one.count) for one in desk.analyze()] == [(first.id, 26)]
    desk.embedder = load_embedder("none")
    desk.fail(1, "upload", "disk is full")
    assert [(one.id, one.count) for one in desk.analyze()[:1]] == [(first.id, 26)]


def test_only_what_changed_is_rebuilt(desk):
    for number in range(30):
        desk.fail(1 + (number < 10), f"tool_{number}")
    desk.analyze()
    desk.fail(1, "tool_new")
    desk.analyze()
    assert (desk.report.diagnosed, desk.report.rebuilt, desk.report.patterns) == (1, 11, 31)


def test_a_multilingual_model_merges_across_languages(desk):
    pytest.importorskip("sentence_transformers", reason="needs the transformers extra")
    desk.embedder = load_embedder(MULTILINGUAL)
    if not desk.embedder.available():
        pytest.skip(desk.embedder.problem)
    for message in ("the parcel is too heavy", "包裹太重了", "Das Paket ist zu schwer"):
        desk.fail(2, "send", message)
    desk.fail(3, "send", "打印机没有纸了")
    assert counts(desk.analyze()) == [3, 6]


@pytest.mark.parametrize("name", SYSTEMS)
def test_simulated_system(name, embedder):
    with ephemeral_services() as services:
        services.embedder = embedder
        result = score(services, SYSTEMS[name], runs=700, seed=7)
    assert not result.mistakes
    assert (result.cause_found, result.causes_invented) == (True, [])


def test_a_long_tail_of_wordings_still_falls_into_its_faults(desk):
    for number in range(1800):
        name = "".join("abcdefghij"[int(digit)] for digit in str(number))
        fault = (
            "the ledger of this tenant is frozen until the next audit"
            if number % 3
            else "no van is free to go out on that day"
        )
        desk.fail(1, "ship", f"{fault}: zz{name}")
    assert counts(desk.analyze()) == [600, 1200]


def test_a_wrong_sum_and_a_lack_of_funds_stay_apart(desk, embedder):
    desk.embedder = embedder
    desk.fail(5, "book", "payment amount does not add up, total price is 10, but paid 8")
    desk.fail(2, "book", "not enough balance in payment method card_1")
    assert [pattern.count for pattern in desk.analyze()] == [5, 2]


def test_a_missing_date_and_a_wrong_date_stay_apart(desk, embedder):
    desk.embedder = embedder
    for message in ("date is required", "no travel date was given"):
        desk.fail(2, "search", message)
    for message in ("invalid date", "cannot parse the date", "date must be YYYY-MM-DD"):
        desk.fail(2, "search", message)
    assert counts(desk.analyze()) == [4, 6]


@pytest.mark.parametrize(
    ("message", "fault"),
    [
        ("maintenance record 12 not found", "not_found"),
        ("the service is down for maintenance", "unreachable"),
        ("the filing deadline has passed", None),
        ("context deadline exceeded", "timeout"),
        ("no information on that part", None),
        ("unexpected server error", "server_error"),
        ("could not parse date 'next Friday'", "invalid"),
        ("could not parse the response", "malformed"),
    ],
)
def test_an_everyday_word_does_not_decide_the_class_of_an_error(desk, message, fault):
    desk.fail(1, "lookup", message)
    assert desk.analyze()[0].fault == fault
