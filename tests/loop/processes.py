"""Real processes that receive real signals."""

import multiprocessing

# Each child is forked from a server that has already imported torch, which saves seconds.
_CONTEXT = multiprocessing.get_context("forkserver")
_CONTEXT.set_forkserver_preload(["vidcap.loop.fit"])


def exit_code(function, *arguments):
    process = _CONTEXT.Process(target=function, args=arguments)
    process.start()
    process.join(timeout=300)
    process.kill()
    return process.exitcode
