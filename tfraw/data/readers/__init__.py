"""A file, a folder or arrays -> examples as they are."""
