"""`rgfast demo`."""

import argparse
import tempfile
from typing import TYPE_CHECKING

import rgfast

if TYPE_CHECKING:
    from rgfast.inference import Reply


def register(commands: argparse._SubParsersAction) -> None:
    demo = commands.add_parser("demo", help="train on a small built-in sample and show replies")
    demo.add_argument("-o", "--output", metavar="DIR", help="keep the model in this new directory")
    demo.add_argument("--max-minutes", type=float, default=2.0, metavar="M", help="(default: 2)")
    demo.set_defaults(run=_run_demo)


def _run_demo(args: argparse.Namespace) -> None:
    from rgfast import sample

    print(
        "Training on a model-written help-desk sample. It shows the method, and measures nothing."
    )
    with tempfile.TemporaryDirectory() as temporary_directory:
        output = args.output or temporary_directory
        rgfast.train(
            sample.pairs(), output=output, config=sample.CONFIG, max_minutes=args.max_minutes
        )
        responder = rgfast.Responder.from_pretrained(output)
        for reply in responder.respond(sample.unseen_queries()):
            print(f"\nquery      {reply.query}")
            for hit in reply.retrieved[:2]:
                print(f"retrieved  {hit.score:.2f}  {hit.utterance}\n{'':17}{hit.response}")
            print(f"DIFFKEY    {', '.join(reply.diffkey)}\nSIMKEY     {', '.join(reply.simkey)}")
            print(f"reply      {_format_text(reply)}")

        print("\nA conversation. The name and the order number in its replies are this customer's.")
        history: list[str] = []
        for query in sample.get_demo_conversation():
            history += [query, _print_exchange(responder.respond(query, history=history))]
        print("\nA question that the corpus does not cover.")
        _print_exchange(responder.respond(sample.get_uncovered_query()))


def _print_exchange(reply: "Reply") -> str:
    """Print a query and its reply, and return the reply's text."""
    print(f"customer   {reply.query}\nrgfast     {_format_text(reply)}")
    return reply.text


def _format_text(reply: "Reply") -> str:
    return f"(abstains: confidence {reply.confidence:.2f})" if reply.abstained else reply.text
