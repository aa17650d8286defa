"""Where a served model is, and how hard it is pressed. No result depends on these keys."""

from typing import Annotated, Any

from pydantic import AfterValidator, Field, ValidationError

from vidcap.config.base import Count, Settings
from vidcap.errors import VidcapError
from vidcap.files.endpoint import checked_url

SERVED = "served"
_UNSET = Field(None, exclude_if=lambda value: not value)


class Server(Settings):
    url: Annotated[str, AfterValidator(checked_url)] | None = _UNSET
    concurrency: Count | None = _UNSET  # Requests that are out at once.
    max_tokens: Count | None = _UNSET  # Of an answer. One that reaches it is an error.

    @property
    def server(self) -> dict[str, Any]:
        """Those that are set."""
        return self.model_dump(include=set(Server.model_fields))


def server_of(model: str, **options: Any) -> dict[str, Any]:
    """The checked keys of a `Server`, for `served:MODEL`."""
    if not model:
        raise VidcapError(f"Write {SERVED}:MODEL, with the name that the server gives the model.")
    if options.get("url") is None:
        raise VidcapError(
            f"{SERVED}:{model} needs its server's address. Give --url (`url`), such as "
            "http://localhost:8000/v1."
        )
    try:
        return Server(**options).server
    except ValidationError as error:
        key, cause = str(error.errors()[0]["loc"][0]), error.errors()[0]["msg"]
    cause = cause.removeprefix("Value error, ").removeprefix("Input ")
    raise VidcapError(f"--{key.replace('_', '-')} (`{key}`) {cause}.")
