"""Claims, from the config to a trained model and the tables."""

from tests.models.tiny_vlm import save_tiny_vlm
from tests.server import completion

VAL = "results/tables/mine.val.tsv"
TINY = {"model": "./models/nli", "embeddings": {"model": "./models/nli"}}


def test_claims_are_a_reward_and_columns_and_remake_nothing_else(fresh):
    project = fresh
    tower = save_tiny_vlm(project / "models/vlm") | {"model": "./models/vlm"}
    project.configure(
        features={"vlm": {"backbone": tower}},
        systems={"vlm": {"captioner": {"max_length": 8}, "xe": {"epochs": 1}}},
    )
    project.configure_dataset(systems=["vlm", "vlm_claims_rl"], claims=TINY | {"in_tables": True})
    project.snakemake(VAL)

    for row in project.read_tsv(VAL):
        assert list(row)[-3:] == ["Supported", "Covered", "ClaimF1"]
        assert 0 < float(row["ClaimF1"]) < 100
    tested = project.read_tsv("results/tables/mine.val.significance.tsv")
    assert {"Supported", "Covered", "ClaimF1"} < {row["metric"] for row in tested}
    history = project.read_tsv("results/mine/models/vlm_claims_rl/seed1/history.tsv")
    assert float(history[-1]["reward"]) > 0

    project.configure_dataset(claims={"in_tables": False})
    assert project.pending(VAL) == {"score_captions val", "write_development_table val"}


def test_a_served_model_judges_a_tables_claims(fresh, server):
    server.script(completion("supported"))
    judge = {"model": "served:big", "url": server.url, "in_tables": True}
    fresh.configure_dataset(systems=["constant"], claims=judge)
    fresh.snakemake(VAL)
    assert [row["ClaimF1"] for row in fresh.read_tsv(VAL)] == ["100.00"]
    assert server.bodies and {body["model"] for body in server.bodies} == {"big"}
