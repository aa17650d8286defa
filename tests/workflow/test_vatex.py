"""The entity paper's table, from VATEX's file formats, at small sizes."""

import json

import numpy as np
import pytest
from pycocoevalcap.cider.cider import Cider

from vidcap.corpus.demo import demo_scenes
from vidcap.text.tokenize import ptb_tokens

TABLE = "results/tables/vatex.tsv"
FILES = {
    "train": "vatex_training_v1.0.json",
    "val": "vatex_validation_v1.0.json",
    "test": "vatex_public_test_english_v1.1.json",
}
PAPERS_ROWS = [
    *("pooled_gru", "entity_gru", "top5", "top10", "top50", "top100"),
    *("gru_attention", "transformer"),
]


@pytest.fixture
def vatex(fresh):
    """Captions with 120 nouns among them, so that there are entities enough for top100."""
    rng, records = np.random.default_rng(0), {split: [] for split in FILES}
    nouns = [f"{a}{b}{c}er" for a in "bdfgk" for b in "aeiu" for c in "lmnprt"]
    (fresh / "resources/vatex/i3d").mkdir(parents=True)
    (fresh / "resources/vatex/annotations").mkdir()
    for index, scene in enumerate(demo_scenes(28)):
        id = f"{index:011}_000000_000010"
        extra = [f"The {' and the '.join(rng.choice(nouns, 6))}, isn't it?" for _ in range(6)]
        captions = {} if scene.clip.split == "test" else {"enCap": [*scene.clip.captions, *extra]}
        records[scene.clip.split].append({"videoID": id, **captions})
        np.save(fresh / f"resources/vatex/i3d/{id}.npy", rng.random((1, 3 + index % 3, 1024), "f4"))
    for split, name in FILES.items():
        (fresh / "resources/vatex/annotations" / name).write_text(json.dumps(records[split]))

    small = {"captioner": {"hidden": 16, "max_length": 6}, "xe": {"epochs": 1}}
    systems = dict.fromkeys(PAPERS_ROWS, small)
    systems["transformer"] = {
        "captioner": {"hidden": 16, "heads": 2, "layers": 1, "feed_forward": 16, "max_length": 6},
        "text": {"bpe_merges": 40},
        "xe": {"epochs": 1},
    }
    settings = {
        "entities": {"miner": "hanta", "min_videos": 1},
        "tagger": {"hidden": 8, "epochs": 1},
        "entailment": {"model": "./models/nli"},
        "overrides": {"systems": systems},
    }
    fresh.configure(datasets={"vatex": settings})
    return fresh


def cider_of(project, system):
    """By coco-caption's own code, from the annotation file."""
    said = project.read_json(f"results/vatex/captions/{system}/val.json")
    listed = project.read_json(f"resources/vatex/annotations/{FILES['val']}")
    references = {each["videoID"]: list(map(words, each["enCap"])) for each in listed}
    captions = {each["image_id"]: [words(each["caption"])] for each in said}
    return 100 * Cider().compute_score(references, captions)[0]


def words(caption):
    return " ".join(ptb_tokens(caption))


def test_the_table_has_every_row_of_the_paper_and_the_test_split_gets_predictions(vatex):
    vatex.snakemake(TABLE)
    rows = vatex.read_tsv(TABLE)
    assert [(row["system"], row["split"], row["videos"]) for row in rows] == [
        (system, "val", "4") for system in PAPERS_ROWS
    ]
    assert [float(row["CIDEr-D"]) for row in rows] == pytest.approx(
        [cider_of(vatex, system) for system in PAPERS_ROWS], abs=0.01
    )
    assert max(float(row["CIDEr-D"]) for row in rows) > 1
    test = vatex.read_json(f"resources/vatex/annotations/{FILES['test']}")
    challenge = vatex.read_json("results/vatex/captions/transformer/test.challenge.json")
    assert set(challenge) == {record["videoID"] for record in test}
    assert all(challenge.values())
    taggers = vatex.read_tsv("results/tables/vatex.tagger.tsv")
    assert {row["system"] for row in taggers} == {"commonest", "tagger"}


def test_too_few_entities_for_a_top_k_system_stop_the_run_before_training(vatex):
    vatex.configure(datasets={"vatex": {"entities": {"min_videos": 9}}})
    said = vatex.snakemake("results/vatex/models/top100/seed1/weights.safetensors", fails=True)
    assert "captioner.k is" in said and "entities.min_videos" in said
    assert not (vatex / "results/vatex/taggers").exists()
