"""`rgfast train`."""

import argparse
from typing import Any

import rgfast
from rgfast.cli.reading import add_pairs_arguments, read_options
from rgfast.cli.streams import escape_control_characters
from rgfast.config.presets import PRESETS
from rgfast.config.settings import SETTINGS


def register(commands: argparse._SubParsersAction) -> None:
    train = commands.add_parser("train", help="train a model on a file of pairs")
    add_pairs_arguments(train)
    train.add_argument("--valid", metavar="PAIRS", help="by default, some dialogues are held out")
    train.add_argument("--valid-part", metavar="NAME", help="the sheet or list to validate on")
    train.add_argument("-o", "--output", metavar="DIR", required=True, help="a new directory")
    train.add_argument("--max-minutes", type=float, metavar="M", help="finish in about this time")
    train.add_argument("--resume", action="store_true", help="continue the run in DIR")
    train.add_argument("--device", help="such as cpu or cuda:1; by default, a GPU if there is one")

    settings = train.add_argument_group("settings", "Each defaults to the preset's value.")
    settings.add_argument("--preset", metavar="NAME", default="default", help=" or ".join(PRESETS))
    for setting in SETTINGS.values():
        flags = [f"--{setting.name.replace('_', '-')}"] + ["-k"] * (setting.name == "k")
        options: dict[str, Any] = {"type": setting.type, "metavar": "X"}
        if setting.type is bool:
            options = {"action": argparse.BooleanOptionalAction}
        elif setting.name == "band":
            options = {"type": float, "nargs": 2, "metavar": ("LOW", "HIGH")}
        settings.add_argument(*flags, help=setting.metadata["help"], **options)
    train.set_defaults(run=_run_train)


def _run_train(args: argparse.Namespace) -> None:
    config = rgfast.Config(args.preset, **{name: getattr(args, name) for name in SETTINGS})
    options = read_options(args)
    pairs, valid = rgfast.read_pairs(args.pairs, **options), None
    if args.valid is not None or args.valid_part is not None:
        valid = rgfast.read_pairs(args.valid or args.pairs, **{**options, "part": args.valid_part})
    rgfast.train(
        pairs,
        valid,
        output=args.output,
        config=config,
        max_minutes=args.max_minutes,
        resume=args.resume,
        device=args.device,
    )
    print(f"saved the model in {escape_control_characters(args.output)}")
