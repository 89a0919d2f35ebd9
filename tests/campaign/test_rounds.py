import pytest

from standoff.errors import StandoffError
from standoff.storage import read_dataset
from standoff.tables import read_table
from standoff.training import acquisition

ROUNDS = {
    "active_learning": {"enabled": True, "holdout": 2, "initial": 4, "batch": 3, "target_mape": 0},
    "scenarios.count": 11,
    "surrogate.model": "elm",
}


@pytest.fixture
def rounds(monkeypatch):
    """Record each round's case count. The stub selects the largest masses, with error 1 / case count."""
    case_counts = []

    def select_next_scenarios(dataset, candidates, count, settings, holdout_names):
        case_counts.append(len(read_dataset(dataset).scenarios))
        assert holdout_names == ["s1", "s2"]
        return acquisition.AcquisitionResult(
            sorted(candidates, key=lambda s: -s.mass_kg)[:count], 1 / case_counts[-1]
        )

    monkeypatch.setattr(acquisition, "select_next_scenarios", select_next_scenarios)
    return case_counts


def test_rounds_continue_to_budget_and_to_raised_budget(harness, unchecked, rounds):
    dataset = harness.run_campaign(unchecked, ROUNDS)
    assert rounds == [6, 9, 11]
    assert min(s.mass_kg for s in dataset.scenarios[6:]) > 1900
    assert read_table("results/rounds.csv").get_texts("stopped", allow_empty=True)[-1] == "budget"
    assert len(read_table("results/scenarios.csv")) == 11
    assert (
        harness.run_campaign(unchecked, ROUNDS, {"scenarios.count": 13}).scenarios[:11] == dataset.scenarios
    )
    assert len(harness.solver.simulated_names) == 2


def test_rounds_stop_at_target_error(harness, unchecked, rounds):
    assert len(harness.run_campaign(unchecked, ROUNDS, {"active_learning.target_mape": 0.12}).scenarios) == 9
    assert read_table("results/rounds.csv").get_texts("stopped", allow_empty=True)[-1] == "target"


def test_rounds_resume_without_reselection(harness, unchecked, rounds):
    heaviest = max(harness.create_campaign(unchecked, ROUNDS).pool[6:], key=lambda s: s.mass_kg).name
    harness.solver.diverging_names = {heaviest}
    with pytest.raises(StandoffError, match=heaviest):
        harness.run_campaign(unchecked, ROUNDS)
    harness.solver.diverging_names = set()
    harness.run_campaign(unchecked, ROUNDS)
    assert rounds == [6, 9, 11]
    assert len(harness.solver.simulated_names) == 1 + 2
    harness.run_campaign(unchecked, ROUNDS, {"surrogate.seed": 5})
    assert (rounds, harness.solver.simulated_names) == ([6, 9, 11], [])


def test_structure_check_scenario_is_stable_across_rounds(harness, rounds):
    dataset = harness.run_campaign(ROUNDS, {"mesh_check.structure": True, "scenarios.distance_m": [40, 41]})
    assert dataset.mesh_check["structure"]["scenario"] in [s.name for s in dataset.scenarios[:6]]
    assert len(harness.solver.simulated_names) == 7 + 1 + 11


def test_rounds_real_surrogate_selects_new_scenarios(harness, unchecked):
    dataset = harness.run_campaign(unchecked, ROUNDS, {"scenarios.count": 9})
    assert len({s.position for s in dataset.scenarios}) == 9
    assert read_table("results/rounds.csv").get_numbers("holdout_mape") == pytest.approx([0, 0], abs=0.3)


def test_rounds_budget_below_first_round_raises(harness, unchecked):
    with pytest.raises(StandoffError, match="more than the 5 allowed"):
        harness.run_campaign(unchecked, ROUNDS, {"scenarios.count": 5})
