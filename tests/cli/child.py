"""What a process that is to be killed runs."""

from vidcap.cli.main import app


def command(arguments):
    app(arguments)
