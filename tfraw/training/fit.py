"""Whether a network suits its data and the machine. It is all on paper, so it takes no time."""

from tfraw.config.plan import plan, require_memory
from tfraw.config.recipes import layers_of
from tfraw.config.settings import Settings
from tfraw.data.dataset import Preprocessing
from tfraw.errors import TfrawError


def require_fit(settings: Settings, data: Preprocessing) -> None:
    layers = layers_of(settings)
    if layers is None:  # a user's own module has no plan
        return
    if not settings.layers and (data.is_text or (settings.filters and len(data.shape) != 3)):
        suited = {"words": "text_lstm", "characters": "char_lstm"}.get(data.kind, "mlp")
        raise TfrawError(
            f"{settings.model} cannot read {data.kind}, which {settings.dataset} holds; "
            f"try `model={suited}`"
        )
    planned = plan(
        layers, data.shape, (*data.shape * data.every_step, len(data.classes)), len(data.vocabulary)
    )
    require_memory(planned, settings.batch_size)
