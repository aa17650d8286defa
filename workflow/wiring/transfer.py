from vidcap.config.experiment import Model
from wiring.plan import Plan


def starting_weights(plan: Plan, model: Model, seed: int) -> str:
    raise NotImplementedError
