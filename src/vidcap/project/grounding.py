"""Where grounding is used: in a bundle's confidence, in the tables, and as a reward."""

from vidcap.config.features import FeatureSettings
from vidcap.project.features import backbone_model
from vidcap.project.plan import Plan, Wildcards
from vidcap.project.systems import feature_sets

Sets = dict[str, FeatureSettings]  # The set that grounding reads, or none.


def in_confidence(plan: Plan, system: str) -> Sets:
    """A bundle on imported features is given no frames."""
    reads_videos = any(each.backbone for each in feature_sets(plan, system).values())
    return _set(plan, plan.dataset.grounding.in_confidence and reads_videos and plan.splits("val"))


def in_tables(plan: Plan) -> Sets:
    return _set(plan, plan.dataset.grounding.in_tables)


def in_reward(plan: Plan, w: Wildcards) -> Sets:
    model = plan.model(w.model)
    rewards = model.system.rl.reward if model.system.rl and model.objective == "rl" else ()
    return _set(plan, any(each.name == "grounding" for each in rewards))


def text_tower(plan: Plan, sets: Sets) -> list[str]:
    return [pin for name in sets for pin in backbone_model(plan, name)]


def _set(plan: Plan, is_used: object) -> Sets:
    name = plan.dataset.grounding.features
    return {name: plan.feature_set(name)} if is_used else {}
