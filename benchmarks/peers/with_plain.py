"""tfraw with --plain: an ordinary `tf.function`, called once a step."""

import functools

from benchmarks.peers import with_tfraw

trainers = functools.partial(with_tfraw.trainers, plain=True)
predictors = functools.partial(with_tfraw.predictors, plain=True)
