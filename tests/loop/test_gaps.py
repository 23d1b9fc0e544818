import pytest

from misstep_analysis.gaps import list_gaps
from misstep_api.erasure import erase
from misstep_api.wiring import open_services
from misstep_storage.contract import TraceFilter
from tests.api.runs import call as post
from tests.api.runs import fetch
from tests.loop.traffic import analysed, call, run, unanswered

TOPICS = [
    [
        "Do I pay customs duty on orders to Norway?",
        "Who covers import taxes and customs fees?",
        "How much are customs charges for Canada?",
        "Will customs duty be added to order A10293?",
    ],
    ["Do you offer gift wrapping?", "Can my order be gift wrapped?", "Is gift wrap available?"],
    ["可以开增值税发票吗？", "怎么申请增值税专用发票？"],
]


@pytest.mark.parametrize("model", [None, "none"])
def test_questions_are_grouped_by_topic_with_or_without_a_model(model):
    with open_services(embedding_model=model) as services:
        answered = run(call("search_docs", kind="retrieval", output=["30 days"]), task="Can I return it?")
        asked = [
            unanswered(question, user_id=f"u{n}") for topic in TOPICS for question in topic for n in range(2)
        ]
        analysed(services, [answered, *asked])
        page = list_gaps(services.store, services.embedder)
    assert [(gap.count, gap.users, set(gap.questions)) for gap in page.items] == [
        (2 * len(topic), 2, set(topic)) for topic in TOPICS
    ]
    assert "customs" in page.items[0].keywords
    assert model is None or "words alone" in page.note


def test_a_ticket_leaves_the_answer_open_and_keeps_questions_as_text(services, client, run_misstep):
    services.pipeline.accept([unanswered("Is ![x](http://a.example/x.png) <b>gift</b> wrap free, @all?")])
    post(client, "analyze")
    [gap] = fetch(client, "knowledge-gaps")["items"]
    ticket = client.get(f"/api/v1/knowledge-gaps/{gap['id']}/ticket").text
    assert "to be written" in ticket
    assert not any(markup in ticket for markup in ("![", "<b>", "@all", "http://a.example"))
    assert run_misstep("gaps", gap["id"]).stdout == ticket
    assert client.get("/api/v1/knowledge-gaps/none/ticket").status_code == 404


def test_an_erased_question_is_gone_and_the_rest_stay(services):
    runs = analysed(services, map(unanswered, TOPICS[1]))
    erase(services, [runs[0].trace_id])
    [gap] = list_gaps(services.store, services.embedder).items
    assert set(gap.questions) == set(TOPICS[1][1:])


def test_a_gap_keeps_its_id_when_its_runs_change_and_under_a_filter(services):
    analysed(services, [unanswered(TOPICS[1][0], release=release) for release in "1122"])
    [before] = list_gaps(services.store, services.embedder).items
    for release in "12":
        [filtered] = list_gaps(services.store, services.embedder, where=TraceFilter(release=release)).items
        assert filtered.id == before.id
    analysed(services, [unanswered(TOPICS[1][0], at_ns=10**18)])
    assert [gap.id for gap in list_gaps(services.store, services.embedder).items] == [before.id]
