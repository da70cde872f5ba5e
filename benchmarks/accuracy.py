"""Train recipes to their full length, and hold their test accuracy to the marks.

python -m benchmarks.accuracy [MODEL...] [--reviews=FILE] [--book=FILE] [--fashion=FOLDER]

The runs are kept under runs/accuracy, so a second call goes on where the first stopped.
"""

import argparse
import statistics
import sys
from pathlib import Path

import tfraw

# The settings, the number of seeds, and the least mean accuracy (or else the most loss).
MARKS = {
    "logistic": ({}, 3, 0.910),
    "mlp": ({}, 3, 0.970),
    "mlp sigmoid": ({"activation": "sigmoid"}, 3, 0.955),
    "cnn": ({}, 3, 0.989),
    "cnn bfloat16": ({"precision": "bfloat16"}, 3, 0.988),
    "simple_cnn": ({}, 3, 0.987),
    "larger_cnn": ({}, 3, 0.988),
    "antirectifier": ({}, 3, 0.979),
    "wide_relu": ({}, 3, 0.977),
    **dict.fromkeys(("six_conv", "six_dense", "six_dropout", "six_deep"), ({}, 3, 0.95)),
    "lstm": ({}, 1, 0.986),
    "text_lstm": ({"dataset": "reviews"}, 3, 0.74),
    "char_lstm": ({"dataset": "book"}, 1, 1.65),
    "gpt": ({"dataset": "book"}, 1, 1.60),
    "autoencoder": ({}, 1, 0.0084),
    "fast": ({}, 10, 0.991),
    "accurate": ({}, 3, 0.9955),
    "accurate fashion": ({"dataset": "fashion"}, 3, 0.938),
    "cnn fashion": ({"dataset": "fashion"}, 1, 0.90),
}


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("rows", nargs="*")
    parser.add_argument("--reviews", help="the sentence polarity data set v1.0, as text,label")
    parser.add_argument("--book", help="the 1.1 MB of Shakespeare from char-rnn")
    parser.add_argument("--fashion", help="a folder with the IDX files of Fashion-MNIST")
    options = parser.parse_args()
    misses = 0
    for row in options.rows or MARKS:
        settings, seeds, mark = MARKS[row]
        settings = {"model": row.split()[0], **settings}
        settings["dataset"] = vars(options).get(settings.get("dataset"), "mnist")
        if settings["dataset"] is None:
            print(f"{row}: skipped, for want of its data")
            continue
        folders = [
            Path("runs/accuracy", f"{row.replace(' ', '-')}-{seed}") for seed in range(seeds)
        ]
        results = [
            tfraw.train(folder, resume=True, seed=seed, **settings)
            for seed, folder in enumerate(folders)
        ]
        is_loss = not 0.5 < mark < 1
        values = [result.test_loss if is_loss else result.test_accuracy for result in results]
        mean = statistics.mean(values)
        holds = mean <= mark if is_loss else mean >= mark
        misses += not holds
        seconds = statistics.mean(result.train_seconds for result in results)
        print(
            f"{row}: {mean:.4f} {'holds' if holds else 'MISSES'} {mark}; "
            f"seeds {[round(value, 4) for value in values]}; {seconds:.1f} s each",
            flush=True,
        )
    return min(misses, 1)


if __name__ == "__main__":
    sys.exit(main())
