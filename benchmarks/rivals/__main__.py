"""python -m benchmarks.rivals LIBRARY FUNCTION SEED [ARGUMENT...]"""

import importlib
import json
import sys

library, name, seed, *arguments = sys.argv[1:]
function = getattr(importlib.import_module(f"benchmarks.rivals.in_{library}"), name)
seconds, score = function(int(seed), *arguments)
print(json.dumps({"seconds": seconds, "score": score and float(score)}))
