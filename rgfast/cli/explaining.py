"""`rgfast explain` and `rgfast chat`."""

import argparse
import contextlib
import sys
from collections.abc import Iterator

import rgfast
from rgfast.cli.retrieval import add_conversation_arguments, parse_where
from rgfast.cli.streams import escape_control_characters, read_lines


def register(commands: argparse._SubParsersAction) -> None:
    explain = commands.add_parser("explain", help="write a page that shows where a reply came from")
    chat = commands.add_parser("chat", help="talk to a model, and see the evidence for each reply")
    for parser, run in [(explain, _run_explain), (chat, _run_chat)]:
        parser.add_argument("directory", metavar="DIR", help="a model directory")
        parser.add_argument("--device", help="such as cpu; by default, a GPU if there is one")
        add_conversation_arguments(parser)
        parser.set_defaults(run=run)
    explain.add_argument("query", metavar="QUERY")
    explain.add_argument("-o", "--output", metavar="FILE", required=True, help="such as why.html")


def _run_explain(args: argparse.Namespace) -> None:
    from rgfast.visualization.explanation import check_output_path, explain

    check_output_path(args.output)  # fail before the model is loaded
    responder = rgfast.Responder.from_pretrained(args.directory, args.device)
    explanation = explain(responder, args.query, history=args.history, where=parse_where(args))
    explanation.save(args.output)
    print(escape_control_characters(explanation.reply.text))
    print(f"wrote {escape_control_characters(args.output)}", file=sys.stderr)


def _run_chat(args: argparse.Namespace) -> None:
    from rgfast.visualization import format_evidence

    responder = rgfast.Responder.from_pretrained(args.directory, args.device)
    history, where = list(args.history), parse_where(args)
    for line in _read_terminal_lines() if sys.stdin.isatty() else read_lines("-"):
        if query := line.strip():
            reply = responder.respond(query, history=history, where=where)
            history += [query, reply.text]
            evidence = format_evidence(reply, responder.config.k)
            print(f"bot> {escape_control_characters(reply.text)}\n{evidence}\n", flush=True)


def _read_terminal_lines() -> Iterator[str]:
    with contextlib.suppress(ImportError):
        import readline  # noqa: F401  (importing it gives `input` editing and history)

    print("Replies take the earlier turns into account. Ctrl-D ends the chat.", file=sys.stderr)
    try:
        while True:
            yield input("you> ")
    except EOFError:
        print()
