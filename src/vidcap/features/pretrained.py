"""Where a backbone's files come from. Planning a run needs this, so it imports no torch."""

from vidcap.config.features import BackboneSettings, PretrainedBackboneSettings, VlmTowerSettings
from vidcap.errors import VidcapError
from vidcap.files.hub import is_local


def hub_model(settings: BackboneSettings) -> str | None:
    """The hub repository that the backbone needs, or None if its files are all local."""
    if isinstance(settings, VlmTowerSettings):
        return None if is_local(settings.model) else settings.model
    if not isinstance(settings, PretrainedBackboneSettings) or is_local(settings.model):
        return None
    name = settings.model.removeprefix("timm/")
    if settings.name != "timm" or "/" in name:
        return settings.model
    if settings.weights is not None:
        return None  # timm itself knows the architecture and its preprocessing.
    if "." not in name:
        raise VidcapError(
            f'The timm model "{name}" does not say which weights. Add their tag, as in '
            '"resnet50.a1_in1k", or set `weights` to a file.'
        )
    return f"timm/{name}"
