"""A local page on which a run answers as you draw or type."""
