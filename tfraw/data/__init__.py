"""Sources -> train, validation and test splits -> a `tf.data` pipeline.

A reader turns one kind of source into a `Source`; `loading` splits and encodes that into a
`Dataset`; `pipeline` batches it. TensorFlow is imported only for that and for its own sources.
"""
