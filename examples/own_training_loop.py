"""rgfast inside your own training script.

python examples/own_training_loop.py runs/own                  # on a model-written sample
python examples/own_training_loop.py runs/own --pairs my.csv   # on your own pairs
"""

import argparse
from pathlib import Path

import torch
from torch.utils.data import DataLoader

import rgfast
from rgfast import sample


def main(argv: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description="Train rgfast in a plain torch loop.")
    parser.add_argument("output", type=Path, help="a new directory for the model")
    parser.add_argument("--pairs", help="any file that rgfast.read_pairs takes")
    parser.add_argument("--bert", default=sample.CONFIG.bert, help="a BERT's name or directory")
    parser.add_argument("--epochs", type=int, default=5)
    args = parser.parse_args(argv)
    if args.output.exists():
        parser.error(f"{args.output} exists: name a new directory")

    pairs = rgfast.preprocess(rgfast.read_pairs(args.pairs) if args.pairs else sample.pairs()).pairs
    index = rgfast.Index.build(pairs)
    model = rgfast.Model(rgfast.Config(bert=args.bert, k=3))
    model.to("cuda" if torch.cuda.is_available() else "cpu")
    dataset = rgfast.PairDataset(pairs, index, model.config)
    loader = DataLoader(dataset, batch_size=32, shuffle=True, collate_fn=dataset.collate)
    optimizer = torch.optim.AdamW(model.parameters(), lr=model.config.learning_rate)

    for epoch in range(1, args.epochs + 1):
        total, tokens = torch.zeros((), device=model.device), 0
        for batch in loader:  # stays on the CPU: the model moves what it needs
            losses = model(**batch)
            losses.loss.backward()
            torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
            optimizer.step()
            optimizer.zero_grad()
            total += losses.response_loss.detach() * losses.tokens
            tokens += losses.tokens
        print(f"epoch {epoch}: loss {total / tokens:.3f}")
    model.save_pretrained(args.output, index=index)

    query = pairs[0].utterance if args.pairs else sample.unseen_queries()[0]
    explanation = rgfast.explain(rgfast.Responder.from_pretrained(args.output), query)
    explanation.save(args.output / "why.html")
    print(query, explanation, sep="\n")


if __name__ == "__main__":
    main()
