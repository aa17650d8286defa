from itertools import pairwise
from pathlib import Path

import pytest
import yaml

from vidcap.config.merge import merge
from vidcap.config.read import parse_yaml, read_config
from vidcap.config.recipes import Size
from vidcap.config.schema import parse_config
from vidcap.errors import VidcapError

DEFAULTS = read_config(Path(__file__).parents[2] / "config" / "config.yaml")
MINE = "datasets: {mine: {annotations: captions.csv, videos: clips}}"


def config(*texts):
    return parse_config(DEFAULTS, merge(*map(yaml.safe_load, texts)))


def problems(text):
    with pytest.raises(VidcapError) as caught:
        config(text)
    return dict(line.strip().split(": ", 1) for line in str(caught.value).splitlines()[1:])


@pytest.mark.parametrize(
    ("dataset", "cider_gamma", "rate", "penalty"),
    [("msrvtt", 0.9995, 1e-5, 0.45), ("msvd", 0.9985, 1e-6, 0.75)],
)
def test_public_datasets_have_the_entailment_papers_values(dataset, cider_gamma, rate, penalty):
    experiment = config().experiment(dataset, Size(videos=1200, captions=48_000))
    xe, cider, cident = (experiment.systems[name] for name in ("xe", "cider_rl", "cident_rl"))
    features = experiment.features[xe.features[0]]
    assert (features.backbone.model, features.fps) == ("timm/inception_v4.tf_in1k", 3)
    assert (features.frames, features.sampling) == (50, "first")
    assert xe.captioner.model_dump() == {
        "name": "lstm_attention",
        "hidden": 1024,
        "embedding": 512,
        "projection": 512,
        "dropout": 0.5,
        "max_length": 16,
        "tied_embeddings": False,
        "standardize": False,
        "unigram_start": False,
    }
    assert (xe.xe.learning_rate, xe.xe.clip_norm, xe.decoding.beam) == (1e-4, 10, 5)
    assert xe.xe.batch_videos * xe.xe.captions_per_video == 64
    assert (cider.rl.gamma, cider.rl.learning_rate, cider.rl.entailment) == (
        cider_gamma,
        rate,
        None,
    )
    assert (cident.rl.gamma, cident.rl.learning_rate) == (0.999, rate)
    assert cident.rl.baseline == "learned"
    assert cident.rl.entailment.model_dump() == {
        "penalty": penalty,
        "beta": 0.33,
        "classifier": "exact",
    }
    assert experiment.dataset.entailment.penalty == penalty
    assert len(experiment.dataset.seeds) == 5


def test_vatex_has_the_entity_papers_values():
    experiment = config().experiment("vatex")
    gru, transformer = experiment.systems["gru_attention"], experiment.systems["transformer"]
    assert (gru.text.tokenizer, gru.text.min_count, gru.text.bpe_merges) == ("moses", 5, None)
    assert (gru.xe.learning_rate, gru.xe.clip_norm, gru.decoding.beam) == (4e-4, 5, 6)
    assert gru.xe.batch_videos * gru.xe.captions_per_video == 32
    assert (transformer.text.bpe_merges, transformer.xe.warmup_steps) == (16_000, 4000)
    assert [experiment.systems[f"top{k}"].captioner.k for k in (5, 10, 50, 100)] == [5, 10, 50, 100]
    assert (experiment.dataset.entities.miner, experiment.dataset.entities.min_videos) == (
        "stanza",
        10,
    )


def test_a_new_dataset_needs_two_keys_and_scales_with_its_size():
    settings = config(MINE)
    single = settings.experiment("mine", Size(videos=1600, captions=1600))
    large = settings.experiment("mine", Size(videos=25_000, captions=250_000))
    assert single.dataset.entities.miner == "hanta"
    assert (
        single.features[single.systems["xe"].features[0]].backbone.model == "facebook/dinov2-small"
    )
    assert single.systems["xe"].text.min_count == 1
    assert single.systems["xe"].captioner.hidden < large.systems["xe"].captioner.hidden == 1024


def test_sizes_grow_smoothly_to_the_papers():
    mine = config(MINE)
    counts = [round(900 * 1.25**step) for step in range(17)]  # Up to 32,000.
    steps = [mine.experiment("mine", Size(n, 20 * n)).systems for n in counts]
    paper = mine.experiment("mine").systems
    for name in ("xe", "transformer", "top50"):
        systems = [each[name] for each in steps]
        assert systems[0].captioner.hidden == 128
        assert systems[-1].captioner.hidden == paper[name].captioner.hidden
        for less, more in pairwise(systems):
            assert 1 <= more.captioner.hidden / less.captioner.hidden < 1.3
            assert 1 <= less.xe.learning_rate / more.xe.learning_rate < 1.4


def test_a_dataset_that_says_nothing_gets_the_strongest_defaults():
    settings = config(MINE)
    mine = settings.experiment("mine", Size(600, 12_000))
    assert (mine.systems["best"].captioner.name, mine.model("best").name) == ("vlm", "vlm")
    assert mine.dataset.grounding.in_confidence and not settings.keep_frames
    assert mine.features["dinov2"].precision == "auto"
    assert mine.systems["cider_rl"].rl.validate_start and mine.systems["xe"].rl is None
    assert not settings.experiment("msrvtt").systems["cider_rl"].rl.validate_start  # As published.


def test_msrvtt800_inception_has_msrvtt800s_clips_and_the_papers_frames():
    settings, size = config(), Size(600, 12_000)
    ours, theirs = (settings.experiment(n, size) for n in ("msrvtt800_inception", "msrvtt800"))
    assert ours.dataset.videos == theirs.dataset.videos
    assert ours.feature_sets(list(ours.dataset.systems)) == ["inception_v4"]
    assert [len(ours.seeds(name)) for name in ("xe", "cider_rl", "cident_rl")] == [5, 5, 5]
    frames = ours.features["inception_v4"]
    assert (frames.fps, frames.frames, frames.sampling) == (3, 50, "first")


@pytest.mark.parametrize("dataset", ["demo: {edition: 1}", "demo: {edition: 2}"])
def test_an_edition_is_refused_with_the_upgrade_step(dataset):
    (message,) = problems(f"datasets: {{{dataset}}}").values()
    assert "Delete this line" in message and "CHANGELOG.md" in message


@pytest.mark.parametrize(
    "entry",
    [
        "vlm: {captioner: lstm_attention}",
        "vlm_cider_rl: {extends: cider_rl}",
        "lstm_consensus: {captioner: {name: lstm_attention, hidden: 64}}",
        "best: {extends: xe}",
    ],
)
def test_a_users_own_system_is_not_mixed_with_a_built_in_recipe_of_its_name(entry):
    key = f"systems.{entry.partition(':')[0]}"
    assert "Give yours another name" in problems(f"systems: {{{entry}}}")[key]
    config(f"datasets: {{demo: {{overrides: {{systems: {{{entry}}}}}}}}}")  # The other way out.


@pytest.mark.parametrize(
    "entry", ["{path: mine, width: 8}", "{backbone: {name: timm, model: timm/resnet18}}"]
)
def test_a_users_own_features_are_not_mixed_with_the_pretrained_models(entry):
    assert "another name" in problems(f"features: {{vlm: {entry}}}")["features.vlm"]


def test_a_built_in_dataset_can_be_pointed_at_other_files():
    settings = config("datasets: {droid750: {annotations: mine.csv, videos: mine}}")
    assert "vlm" in settings.experiment("droid750").dataset.systems


def test_a_built_in_recipe_can_be_adjusted():
    own = "systems: {vlm: {captioner: {name: vlm, rank: 4}}, vlm_mine: {extends: xe}}"
    assert config(own).experiment("demo").systems["best"].captioner.rank == 4


def test_the_template_is_a_valid_config():
    template = (Path(__file__).parents[2] / "config" / "template.yaml").read_text()
    assert config(template).experiment("mine").dataset.annotations == ("captions.csv",)


def test_lstm_consensus_takes_stronger_features_unless_the_dataset_names_its_own():
    free = config(MINE).experiment("mine", Size(16, 16))
    assert {"constant", "nearest", "xe", "best"} == set(free.dataset.systems)
    assert "siglip" in free.systems["lstm_consensus"].features
    assert free.systems["nearest"].features == ("dinov2",)
    named = config(MINE, "datasets: {mine: {features: dinov2}}").experiment("mine", Size(16, 16))
    assert named.systems["lstm_consensus"].features == ("dinov2",)


def test_the_ablation_has_lstm_consensus_as_it_is_and_its_rows_are_checked():
    ablation = (Path(__file__).parents[2] / "config" / "ablation.yaml").read_text()
    size = Size(600, 12_000)
    ours, theirs = (each.experiment("msrvtt800", size) for each in (config(), config(ablation)))
    assert ours.systems["lstm_consensus"] == theirs.systems["lstm_consensus"]
    assert ours.seeds("lstm_consensus") == theirs.seeds("lstm_consensus")
    found = problems("datasets: {demo: {ablation: [xe, msvd/bset]}}")
    assert found == {"datasets.demo.ablation": 'there is no system "bset". Did you mean "best"?'}


def test_a_written_value_beats_every_default_and_is_inherited():
    written = "systems: {xe: {captioner: {hidden: 1024}, xe: {learning_rate: 1e-4}}}"
    system = config(MINE, written).experiment("mine", Size(50, 200)).systems["cider_rl"]
    assert (system.captioner.hidden, system.xe.learning_rate) == (1024, 0.0001)


def test_another_captioner_does_not_inherit_the_first_ones_keys():
    written = "systems: {other: {extends: top5, captioner: pooled_gru}}"
    assert config(written).experiment("vatex").systems["other"].captioner.name == "pooled_gru"


def test_all_problems_are_reported_together_by_key():
    found = problems(
        """
        devise: cpu
        features: {dinov2: {frames: 0}}
        systems:
          xe: {decoding: {baem: 3}}
          a: {extends: b}
          b: {extends: a}
          c: {extends: cider_lr}
          d: {captioner: lstm_atention}
          e: {captioner: pooled_gru, rl: {gamma: 2, learning_rate: fast}}
        datasets:
          mine: {annotations: a.csv, seeds: [1, 1], systems: [top55], video: clips}
          msvd: {overrides: {systems: {top5: {captioner: {k: true}}}}}
        """
    )
    assert found == {
        "devise": 'unknown key. Did you mean "device"?',
        "features.dinov2.frames": "is 0, but should be greater than or equal to 1.",
        "systems.xe.decoding.baem": 'unknown key. Did you mean "beam"?',
        "systems.b.extends": "makes a cycle: a -> b -> a.",
        "systems.c.extends": 'there is no system "cider_lr". Did you mean "cider_rl"?',
        "systems.d.captioner": (
            'there is no captioner "lstm_atention". Did you mean "lstm_attention"?'
        ),
        "systems.e.rl.gamma": "is 2, but should be less than or equal to 1.",
        "systems.e.rl.learning_rate": "is 'fast', but should be a valid number.",
        "datasets.mine.seeds": "lists 1 twice.",
        "datasets.mine.video": 'unknown key. Did you mean "videos"?',
        "datasets.mine.systems": 'there is no system "top55". Did you mean "top5"?',
        "datasets.msvd.overrides.systems.top5.captioner.k": "should be a number, not true.",
    }


@pytest.mark.parametrize(
    ("text", "key"),
    [
        ("datasets: {mine: }", "datasets.mine"),
        ("datasets: {mine: {seeds: [1]}}", "datasets.mine"),
        ("datasets: {my data: {annotations: a.csv}}", "datasets.my data"),
        ("datasets: {2024: {annotations: a.csv}}", "datasets.2024"),
        ("datasets: [mine]", "datasets"),
        ("systems: {s: {extends: [xe]}}", "systems.s.extends"),
        ("systems: {s: {captioner: 3}}", "systems.s.captioner"),
        ("systems: {s: {captioner: 'no_such.module:Class'}}", "systems.s.captioner"),
        ("systems: {s: {}}", "systems.s"),
        ("systems: {s: {extends: xe, from: msvd/xe}}", "systems.s"),
        ("systems: {s: {from: msvd/nothing}}", "systems.s.from"),
        ("systems: {s: {extends: xe, features: dinov3}}", "systems.s.features"),
        ("systems: {s: {members: [xe, s]}}", "systems.s.members"),
        ("systems: {s: {members: [xe, pooled_gru]}}", "systems.s.members"),
        ("systems: {s: {extends: xe, sweep: [1, 2]}}", "systems.s.sweep"),
        ("systems: {s: {extends: xe, sweep: {xe.epoch: [1]}}}", "systems.s.sweep.xe.epoch"),
        ("systems: {s: {extends: xe, sweep: {xe.epochs: [2, 2]}}}", "systems.s.sweep"),
        ("systems: {xe: {init_from: demo/xe}}", "systems.xe"),
        ("systems: {a: {from: demo/b}, b: {from: msvd/a}}", "systems.b"),
    ],
)
def test_a_mistake_is_named_by_its_key(text, key):
    assert key in problems(text)


def test_systems_share_the_weights_that_their_differences_do_not_touch():
    experiment = config(
        """
        systems:
          wide: {extends: cider_rl, decoding: {beam: 9}}
          deep: {extends: cider_rl, captioner: {hidden: 64}}
        """
    ).experiment("msrvtt")
    names = {
        system: (experiment.model(system).start.name, experiment.model(system).name)
        for system in ("cident_rl", "wide", "deep")
    }
    assert names == {
        "cident_rl": ("xe", "cident_rl"),
        "wide": ("xe", "cider_rl"),
        "deep": ("deep.xe", "deep"),
    }


def test_a_sweep_trains_each_distinct_stage_once():
    sweep = "{rl.gamma: [0.9, 0.99], xe: {learning_rate: [1e-4, 3e-4]}, decoding.beam: [1, 3]}"
    written = f"systems: {{s: {{extends: cider_rl, sweep: {sweep}}}}}"
    experiment = config(written).experiment("msrvtt")
    variants = experiment.rows(("s",))
    models = [experiment.model(variant) for variant in variants]
    assert len(variants) == 8
    assert len({model.name for model in models}) == 4
    assert {model.start.name for model in models} == {"xe", "s+xe.learning_rate-0.0003.xe"}
    last = experiment.systems["s+decoding.beam-3+rl.gamma-0.99+xe.learning_rate-0.0003"]
    assert (last.decoding.beam, last.rl.gamma, last.xe.learning_rate) == (3, 0.99, 3e-4)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_config_may_be_saved_by_any_editor(tmp_path, encoding):
    (tmp_path / "vidcap.yaml").write_text("cache: ~/vidéos à moi\r\n", encoding=encoding)
    assert read_config(tmp_path / "vidcap.yaml") == {"cache": "~/vidéos à moi"}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("datasets:\n\tmine: 1\n", "line 2"),
        ("systems: {}\ndevice: cpu\nsystems: {}\n", 'line 3: "systems" is given twice'),
        ("- a list\n", "key: value"),
    ],
)
def test_malformed_yaml_is_refused_with_its_place(tmp_path, text, message):
    (tmp_path / "vidcap.yaml").write_text(text)
    with pytest.raises(VidcapError, match=message):
        read_config(tmp_path / "vidcap.yaml")


@pytest.mark.parametrize(
    ("typed", "clean"),
    [
        ("videos: 2024", "videos: '2024'"),
        ("videos: 010", "videos: '010'"),
        ("seeds: [08, 010]", "seeds: [8, 10]"),
        ("seeds: 1, 2", "seeds: [1, 2]"),
        ("systems: xe, best", "systems: [xe, best]"),
        ("shards:\xa02\n\xa0\xa0\xa0\xa0folds: 3", "shards: 2\n    folds: 3"),
        ("library:\n    overrides:\n      systems: # none yet", "library: {}"),
    ],
)
def test_a_config_as_people_type_it_gives_the_clean_ones_settings(typed, clean):
    first, second = (
        parse_config(DEFAULTS, parse_yaml(f"datasets:\n  msvd:\n    {text}".encode(), "a.yaml"))
        for text in (typed, clean)
    )
    assert first.experiment("msvd") == second.experiment("msvd")


@pytest.mark.parametrize(
    ("value", "message"),
    [("1.10", "is read as 1.1, not as text. Put quotes around it."), ("''", "is empty.")],
)
def test_a_folder_that_cannot_be_told_is_refused(value, message):
    found = problems(f"datasets: {{msvd: {{videos: {value}}}}}")
    assert found == {"datasets.msvd.videos": message}
