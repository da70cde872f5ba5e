"""Train a network: python main.py --model=cnn --steps=10000. See python main.py --help."""

import sys

from tfraw.cli import main

if __name__ == "__main__":
    sys.exit(main())
