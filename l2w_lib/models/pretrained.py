"""Loading from the Hugging Face hub or a folder, quietly and with a clear error."""

from typing import Any

from l2w_lib.errors import InputError


def from_pretrained(loader: Any, name: str, **options: Any) -> Any:
    from transformers.utils import logging

    verbosity, bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        return loader.from_pretrained(name, **options)
    except (OSError, ValueError) as error:
        cause = str(error).splitlines()[0]
        raise InputError(
            f"Cannot load the model {name!r}: {cause} Give a folder, or a Hugging Face name (needs the network)."
        ) from None
    finally:
        logging.set_verbosity(verbosity)
        if bars:
            logging.enable_progress_bar()
