"""The zipapp's commands. A hook exits with 0 whatever happens, or Slurm would drain the node.

The annotations are quoted because importing typing would double the cost of a job without cards.
"""

import gc
import os
import sys

_HOOKS = ("prolog", "epilog")
_COMMANDS = {
    "prolog": "Slurm's Prolog: turn accounting on, and note which cards the job holds.",
    "epilog": "Slurm's Epilog: report the processes that ran on the job's cards.",
    "sample": "Sample every card and job, and gather finished processes, until SIGTERM.",
    "send": "Recover unfinished reports, and send what is waiting to the spool.",
    "check": "Say what works on this node, and how to mend what does not.",
}


def main(arguments: "list[str]") -> int:
    os.umask(0o027)
    if not arguments or arguments[0] not in _HOOKS or {"-h", "--help"} & set(arguments):
        try:
            return _run_command(arguments)
        except KeyboardInterrupt:
            return 130
    try:
        # Nothing more is imported for a job without cards.
        if os.environ.get("SLURM_JOB_GPUS"):
            gc.disable()  # A hook is over before garbage matters.
            from joblake_collectors.node.supervision import supervise_hook

            supervise_hook(arguments[0], arguments[1:])
    finally:
        os._exit(0)


def _run_command(arguments: "list[str]") -> int:
    import argparse

    from joblake_collectors.node import bytecode, log, settings

    parser = argparse.ArgumentParser(prog="joblake-node", description="joblake's node collector.")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND")
    commands.required = True
    for name, purpose in _COMMANDS.items():
        command = commands.add_parser(name, help=purpose, description=purpose)
        command.add_argument("--config", metavar="FILE", help=f"Default: {settings.DEFAULT_PATH}")
    options = parser.parse_args(arguments)
    chosen, faults = settings.load(options.config)
    bytecode.cache_in(chosen.state)
    if options.command == "check":
        from joblake_collectors.node.check import check

        return check(chosen, faults)
    log.start(chosen.syslog_socket, echo=sys.stderr if sys.stderr.isatty() else None)
    for fault in faults:
        log.warning(fault)
    if options.command == "sample":
        from joblake_collectors.node.sampler import sample

        return sample(chosen)
    from joblake_collectors.node.supervision import supervise_sending

    return supervise_sending(chosen)
