"""`lab-fault`: sets, clears and lists the stand-in's switches."""

import argparse

from . import faults, store
from .instance import STATES


def make_parser() -> argparse.ArgumentParser:
    switches = (f"  {switch:18} {effect}" for switch, effect in faults.SWITCHES.items())
    parser = argparse.ArgumentParser(
        prog="lab-fault",
        description="Makes the lab's multipass misbehave.",
        epilog="\n".join(["switches:", *switches]),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    actions = parser.add_subparsers(dest="action", required=True)
    turn_on = actions.add_parser("set", help="turn a switch on")
    turn_on.add_argument("switch", choices=faults.SWITCHES, metavar="SWITCH")
    turn_on.add_argument("value", nargs="?", default="", metavar="VALUE")
    turn_on.add_argument("--count", type=int, help="turn off after this many uses")
    turn_off = actions.add_parser("clear", help="turn a switch off, or all of them")
    turn_off.add_argument("switch", nargs="?", choices=faults.SWITCHES, metavar="SWITCH")
    for action in (turn_on, turn_off):
        action.add_argument("--instance", help="for this instance only")
    actions.add_parser("list", help="show the switches that are on")
    return parser


def problem_with(options: argparse.Namespace) -> str | None:
    if options.switch in faults.NEEDS_VALUE and not options.value:
        return f"{options.switch} needs a value"
    if options.switch.startswith("slow-") and not options.value.isdecimal():
        return f"{options.switch} takes a whole number of seconds"
    if options.switch == "state" and (options.value not in STATES or not options.instance):
        return f"state needs --instance, and one of: {', '.join(STATES)}"
    if options.count is not None and options.count < 1:
        return "--count must be at least 1"
    return None


def main(argv: list[str]) -> int:
    parser = make_parser()
    options = parser.parse_args(argv)
    if options.action == "set":
        if problem := problem_with(options):
            parser.error(problem)
        count = options.count or (1 if options.switch in faults.ONCE_BY_DEFAULT else None)
        faults.turn_on(options.switch, options.instance, options.value, count)
    elif options.action == "clear":
        faults.turn_off(options.switch, options.instance)
    else:
        for entry, fault in store.read(faults.FILE).items():
            left = fault["count"] and f"({fault['count']} left)"
            print(*filter(None, [entry, fault["value"], left]))
    return 0
