"""Starts the worker from the sources that the program sends, so that nothing has to be installed."""

import sys

# Nothing is imported from the working folder unless it is named as a plugin.
sys.path[:] = [folder for folder in sys.path if folder]


def start() -> None:
    import json
    import os
    import types

    # The standard streams bring the socket and the shared memory, out of reach of `print` and `input`.
    requests, answers, memory = open(os.dup(0), "rb"), open(os.dup(0), "wb"), os.dup(1)  # noqa: SIM115
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    try:
        for name, source in json.loads(requests.readline()):
            module = sys.modules[name] = types.ModuleType(name)
            module.__package__ = "httomo_rs"
            exec(compile(source, f"<httomo-rs>/{name}.py", "exec"), vars(module))  # noqa: S102
    except (ImportError, SyntaxError) as error:
        answers.write(json.dumps({"Err": {"message": str(error), "trace": ""}}).encode() + b"\n")
        answers.flush()
    else:
        answers.write(module.line_of({"Ok": os.getpid()}))
        answers.flush()
        module.serve(module.Worker(memory), requests, answers)


start()
