"""`vidcap settings`: every value that holds for a dataset or a system, and where it is from."""

import json
from typing import Annotated

import typer

from vidcap.cli.project import OVERRIDES, ConfigFiles, Overrides, config_files, open_project
from vidcap.config.read import read_config
from vidcap.errors import VidcapError

_VALUE_WIDTH = 24


def settings(
    dataset: str,
    system: Annotated[str | None, typer.Argument(help="Without it, the dataset's own.")] = None,
    configfile: ConfigFiles = None,
    config: Overrides = None,
) -> None:
    """Print every setting that holds, and where it comes from."""
    from vidcap.config.base import suggestion
    from vidcap.config.origins import BUILT_IN, Origins, resolved
    from vidcap.project.plan import plan_of
    from vidcap.project.project import USER_CONFIG
    from vidcap.report.escape import one_line

    files = config_files(configfile, config)
    project = open_project(files)
    experiment = unsized = project.config.experiment(dataset)
    sized = ""
    try:
        plan = plan_of(project, dataset)
        experiment = plan.experiment
        sized = f"sized for {plan.catalog.size.videos:,} training clips"
    except VidcapError as error:
        cause = str(error).partition("\n")[0]
        print(f"Without the data, sizes are the papers'. {cause}\n")
    if system is not None and system not in experiment.systems:
        hint = suggestion(system, experiment.systems)
        raise VidcapError(f'{dataset} has no system "{system}". {hint}')

    layers = [(BUILT_IN, project.defaults)]
    for path in [USER_CONFIG] * USER_CONFIG.exists() + files:
        name = "--config" if path.parent == OVERRIDES.absolute() else str(path)
        layers.append((name, read_config(path)))
    origins = Origins(layers, dataset, experiment)
    papers = resolved(project.config, unsized, dataset, system)
    for title, values in resolved(project.config, experiment, dataset, system).items():
        print(f"{'.'.join(title)}:" if title else "The project:")
        width = max(len(".".join(key)) for key in values)
        for key, value in values.items():
            is_sized = papers.get(title, {}).get(key, value) != value
            origin = origins.of(title, key, value) or (sized if is_sized else "default")
            text = one_line(json.dumps(value, ensure_ascii=False))
            print(f"  {'.'.join(key):<{width}}  {text:<{_VALUE_WIDTH}}  {origin}")
