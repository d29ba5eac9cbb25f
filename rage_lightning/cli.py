"""The LightningCLI: it turns options into a model, data and Trainer settings for one command."""

import argparse
import inspect
from pathlib import Path
from typing import Any, NoReturn

from jsonargparse import Namespace
from lightning.pytorch.cli import LightningArgumentParser, LightningCLI

from rage_lightning.commands import COMMANDS, fitting, predicting, reporting, scoring
from rage_lightning.commands.trainers import quieten_libraries
from rage_lightning.data.base import DataModule
from rage_lightning.errors import InputError
from rage_lightning.loading import data_from, model_from, own_class
from rage_lightning.settings import shipped_or_own
from rage_lightning.training.checkpoints import own_entry, read_checkpoint
from rage_lightning.training.method import Method

OUTPUTS = {
    "test": "A folder for metrics.json. With it, --data.path may be another file.",
    "predict": "A folder for predictions.csv, edges.csv and nodes.csv.",
    "report": "The HTML file to write. --data.path may be another file.",
}
TRAINER_DEFAULTS = {
    "devices": 1,
    "num_sanity_val_steps": 0,
    "enable_model_summary": False,
    "inference_mode": False,
}


class _Parser(LightningArgumentParser):
    def error(self, message: str, ex: Exception | None = None) -> NoReturn:
        """One message, without the page of usage."""
        if not self.exit_on_error:  # jsonargparse tries a value against several types this way
            super().error(message, ex)
        raise InputError(f"{message}\nSee `{self.prog} --help`.")


def _parser_options(command: str) -> dict[str, Any]:
    about = f"{COMMANDS[command]}."
    if command == "fit":
        about += " More options: --model.help RAGE (or RGExplainer), and --data.help GraphDataModule."
    return {
        "prog": f"rage-lightning {command}",
        "usage": "%(prog)s [options]",
        "description": about,
        "allow_abbrev": False,
    }


class CommandLine(LightningCLI):
    """Parses one command's options. Afterwards `model`, `datamodule` and `trainer_options` are set."""

    model: Any

    def __init__(self, command: str, args: list[str]) -> None:
        self.command, self.checkpoint = command, None
        early = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
        early.add_argument("--ckpt_path", nargs="?")
        classes = {"model": "RAGE", "data": "GraphDataModule"}
        if path := early.parse_known_args(args)[0].ckpt_path:
            self.checkpoint = read_checkpoint(path)
            if command != "fit":
                classes = {key: own_entry(self.checkpoint)[key]["class"] for key in classes}
        paths = {key: own_class(name) for key, name in classes.items()}  # loads all, for short names
        chosen = [f"--{key}={cls.__module__}.{cls.__name__}" for key, cls in paths.items()]
        self.args = [*chosen, *_find_configs(args)]
        super().__init__(
            Method,
            DataModule,
            subclass_mode_model=True,
            subclass_mode_data=True,
            trainer_defaults=TRAINER_DEFAULTS,
            seed_everything_default=0,
            parser_class=_Parser,
            parser_kwargs=_parser_options(command),
            run=False,
            auto_configure_optimizers=False,
            load_from_checkpoint_support=False,
        )

    def add_arguments_to_parser(self, parser: LightningArgumentParser) -> None:
        is_fit = self.command == "fit"
        about = "Go on from this checkpoint." if is_fit else "A run's best.ckpt or last.ckpt."
        parser.add_argument("--ckpt_path", type=str | None, required=not is_fit, help=about)
        if about_output := OUTPUTS.get(self.command):
            required = self.command == "predict"
            parser.add_argument("--output", type=str | None, required=required, help=about_output)
        if self.command == "predict":
            parser.add_function_arguments(predicting.predict, skip={4})
        if self.command == "report":
            parser.add_function_arguments(reporting.report, skip={4})

    def parse_arguments(self, parser: LightningArgumentParser, args: Any) -> None:
        self.config = parser.parse_args(self.args)

    def instantiate_classes(self) -> None:
        try:
            built = self.parser.instantiate(self.config)
        except ValueError as error:  # jsonargparse wraps a constructor's message in a page of types
            raise InputError(str(error.__cause__ or error)) from error
        self.trainer_options = built.trainer.as_dict()
        if self.command == "fit":
            self.model, self.datamodule = built.model, built.data
            return
        assert self.checkpoint is not None
        given = self.parser.parse_args(self.args, defaults=False)
        model, data = (given[key].get("init_args", Namespace()).as_dict() for key in ("model", "data"))
        self.model = model_from(self.checkpoint, model)
        self.datamodule = data_from(self.checkpoint, data, may_differ=bool(self.config.get("output")))

    def options_of(self, function: Any) -> dict[str, Any]:
        """The values of a command's keyword-only parameters."""
        parameters = inspect.signature(function).parameters.values()
        return {p.name: self.config[p.name] for p in parameters if p.kind is p.KEYWORD_ONLY}


def _find_configs(args: list[str]) -> list[str]:
    words = [word for arg in args for word in (arg.split("=", 1) if arg.startswith("--config=") else [arg])]
    return [
        str(shipped_or_own(word)) if before in ("-c", "--config") else word
        for before, word in zip(["", *words], words, strict=False)
    ]


def _compare(args: list[str]) -> None:
    from rage_lightning.comparing.runner import compare

    parser = _Parser(**_parser_options("compare"))
    parser.add_argument("-c", "--config", action="config")
    parser.add_function_arguments(compare)
    options = parser.instantiate(parser.parse_args(_find_configs(args)))
    options.pop("config", None)
    compare(**options)


def run(command: str, args: list[str]) -> None:
    quieten_libraries()
    if command == "compare":
        return _compare(args)
    cli = CommandLine(command, args)
    config, job = cli.config, (cli.model, cli.datamodule, cli.trainer_options)
    if command == "fit":
        resolved = cli.parser.dump(config, skip_unset=False)
        fitting.fit(*job, config.seed_everything, resolved, config.ckpt_path)
        return
    run_folder, output = Path(config.ckpt_path).parent, config.get("output") and Path(config.output)
    if command == "predict":
        predicting.predict(*job, output, **cli.options_of(predicting.predict))
    elif command == "report":
        page = output or run_folder / "report.html"
        reporting.report(*job, page, **cli.options_of(reporting.report))
    elif command == "test":
        scoring.test(*job, run_folder, output)
    else:
        scoring.validate(*job)
