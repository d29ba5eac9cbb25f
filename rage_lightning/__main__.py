"""The entry point. It imports nothing heavy until a command is chosen."""

import gc
import os
import sys
from collections.abc import Sequence

from rage_lightning.commands import COMMANDS
from rage_lightning.errors import InputError
from rage_lightning.garbage import without_full_collections

_LISTED = "\n".join(f"  {name:<10}{summary}" for name, summary in COMMANDS.items())
HELP = f"""\
usage: rage-lightning COMMAND [options]

Graph predictions, with the edges that they rest on.

commands:
{_LISTED}

examples:
  rage-lightning fit --config configs/rage/demo.yaml
  rage-lightning fit --data.path assay.csv --data.target active
  rage-lightning predict --ckpt_path RUN/best.ckpt --data.path new.csv --output out
  rage-lightning report --ckpt_path RUN/best.ckpt --output report.html

options:
  rage-lightning COMMAND --help
  rage-lightning fit --model.help RAGE             (or RGExplainer)
  rage-lightning fit --data.help GraphDataModule   (or NodeDataModule)"""


def main(args: Sequence[str] | None = None) -> None:
    command, *options = (sys.argv[1:] if args is None else args) or ["--help"]
    if command in ("-h", "--help"):
        return print(HELP)
    if command not in COMMANDS:
        sys.exit(f"error: {command!r} is not a command. Use one of {', '.join(COMMANDS)}.")
    if os.getcwd() not in sys.path:  # noqa: PTH109
        sys.path.append(os.getcwd())  # noqa: PTH109  # where a user's own classes are
    with without_full_collections():
        from rage_lightning import cli
    gc.freeze()  # the libraries need no scanning later either, nor at exit

    try:
        cli.run(command, options)
    except InputError as error:
        sys.exit(f"error: {error}")


if __name__ == "__main__":
    main()
