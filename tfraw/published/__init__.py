"""A published network, in the layout of the Hugging Face hub -> an ordinary run folder."""

from tfraw import extras

extras.require("hub")
