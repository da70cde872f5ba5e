"""Sources -> train, validation and test splits -> a `tf.data` pipeline.

A reader turns one kind of source into a `Source`; `loading` splits and encodes that into a
`Dataset`; `pipeline`, the only module here that imports TensorFlow, batches it.
"""
