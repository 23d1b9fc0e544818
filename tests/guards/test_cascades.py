"""The benchmark's own runs, whose figures follow from the seed and not from the machine."""

import pytest

from benchmarks.guards import brief_faults, outage, storm, timeout


def multipliers(run):
    return {finding.kind: finding.multiplier for finding in run.findings if finding.multiplier}


@pytest.mark.parametrize(("topology", "calls"), [("vertical", 4), ("horizontal", 243), ("recursive", 81)])
def test_diagnosis_reports_the_true_multiplier(topology, calls):
    run = storm(topology, "unguarded", seed=1)
    assert (run.api_calls, multipliers(run)) == (calls, {f"{topology}_amplification": calls})


@pytest.mark.parametrize("topology", ["horizontal", "recursive"])
def test_guards_leave_three_calls(topology):
    run = storm(topology, "guarded", seed=1)
    assert (run.api_calls, multipliers(run)) == (3, {"vertical_amplification": 3})
    assert "zombie" not in {finding.kind for finding in run.findings}


def test_an_open_breaker_makes_a_vertical_storm_one_model_call():
    assert storm("vertical", "guarded", seed=1, earlier_tasks=5).model_calls == 1


@pytest.mark.parametrize(("protection", "zombie"), [("unguarded", True), ("guarded", False)])
def test_a_timeout_leaves_a_zombie_only_without_a_deadline(protection, zombie):
    assert ("zombie" in {finding.kind for finding in timeout(protection, seed=1).findings}) == zombie


def test_an_outage_wastes_200_times_fewer_tokens():
    unguarded, guarded = (
        outage("horizontal", each, seed=1).wasted_tokens for each in ("unguarded", "guarded")
    )
    assert unguarded >= 200 * guarded > 0


@pytest.mark.parametrize("topology", ["vertical", "horizontal", "recursive"])
@pytest.mark.parametrize("fault", ["down 1 s a minute", "down 3 s a minute"])
def test_a_brief_fault_fails_no_task(topology, fault):
    run = brief_faults(topology, "guarded", 1, fault, seconds=130)
    assert run.completed == run.tasks
