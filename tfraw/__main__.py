"""python -m tfraw."""

import sys

from tfraw.cli import main

sys.exit(main())
