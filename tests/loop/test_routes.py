from random import Random

from misstep_analysis.routes import list_routes
from tests.api.runs import fetch
from tests.loop.traffic import analysed, call, run


def branch(choice, runs, failures, **options):
    return [
        run(call(choice, error="boom" if n < failures else None), choice=choice, **options)
        for n in range(runs)
    ]


def advice_of(services, runs):
    analysed(services, runs)
    return [advice.text for fork in list_routes(services.store).items for advice in fork.advice]


def test_a_clearly_better_branch_is_advised_with_intervals(services, client, run_misstep):
    analysed(services, branch("web", 100, 50) + branch("index", 50, 5))
    decision = fetch(client, "routes")["items"][0]
    web, index = decision["branches"]
    assert (web["success_rate"], web["low"], web["high"], web["better"]) == (0.5, 0.4038, 0.5962, "index")
    assert index["weight"] > 0.99
    assert "prefer index to web" in decision["advice"][0]["text"]
    assert "prefer index to web" in run_misstep("routes").stdout


def test_no_alternative_is_advised_on_thin_evidence(services):
    assert advice_of(services, branch("web", 12, 5) + branch("index", 12, 2)) == []


def test_no_alternative_is_advised_between_branches_that_get_other_requests(services):
    refunds = branch("billing", 100, 50, task="I want a refund")
    assert advice_of(services, refunds + branch("delivery", 100, 2, task="I want my parcel")) == []


def test_a_path_gets_no_credit_for_the_runs_that_failed_on_the_way(services):
    def path(first, runs, failures):
        return [
            run(call(first, error="boom")) if n < failures else run(call(first), call("reply"))
            for n in range(runs)
        ]

    direct = [run(call("cache", error="boom" if n < 30 else None)) for n in range(100)]
    assert not any("to cache" in text for text in advice_of(services, path("search", 100, 30) + direct))


def test_a_step_that_prevents_failures_is_advised_as_a_check(services):
    random = Random(0)

    def booking(failing):
        return call("book", error="no seat left" if random.random() < failing else None)

    runs = [run(call("check_seats"), booking(0.03)) for _ in range(60)] + [
        run(booking(0.5)) for _ in range(60)
    ]
    assert any(text.startswith("Run check_seats before book") for text in advice_of(services, runs))
